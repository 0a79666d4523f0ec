// The ops of the table at 10^3, 10^5 and 10^7 elements. ops.py reads the lines of INPUT and CASE, and runs them in
// PyTorch, so each must be a Python expression too, but for braces, `::` and `true`.
// usage: ops [SUBSTRING]. Prints `name microseconds`.
#include <inlay/all.h>

#include <cstdio>
#include <string>

#include "measure.h"

using namespace inlay;
using linalg::solve_triangular;

namespace {

std::string only;

#define INPUT(name, ...) const Tensor name = __VA_ARGS__
#define CASE(...) measure(#__VA_ARGS__, [&] { return __VA_ARGS__; })

// An image has `edge` pixels a side, and a square matrix `side` rows.
struct Cases {
  int64_t rows;
  int64_t columns;
  int64_t edge;
  int64_t side;
  int64_t n = rows * columns;

  INPUT(x, randn({n}));
  INPUT(y, randn({n}));
  INPUT(same, x.clone());
  INPUT(target, x.clone());
  INPUT(p, 0.05 + 0.9 * rand({n}));
  INPUT(above, p + 1);
  INPUT(wide, p.to(float64));
  INPUT(half, x.to(bfloat16));
  INPUT(m, x > 0);
  INPUT(k, y > 0);
  INPUT(i, randint(0, n, {n}));
  INPUT(j, randint(0, 30, {n}));
  INPUT(r, x.reshape({rows, columns}));
  INPUT(pr, p.reshape({rows, columns}));
  INPUT(picks, randperm(rows));
  INPUT(labels, randint(0, columns, {rows}));
  INPUT(places, randint(0, columns, {rows, columns}));
  INPUT(edges, linspace(-3, 3, 100));
  INPUT(images, x.reshape({-1, 10, edge, edge}));
  INPUT(signals, images.flatten(2));
  INPUT(volumes, images.reshape({-1, 10, 4, 5, edge* edge / 20}));
  INPUT(channels, ones({10}));
  INPUT(w1, randn({10, 10, 3}));
  INPUT(w2, randn({10, 10, 3, 3}));
  INPUT(w3, randn({10, 10, 3, 3, 3}));
  INPUT(a, randn({side, side}));
  INPUT(ah, a.to(bfloat16));
  INPUT(v, randn({side}));
  INPUT(column, randn({side, 1}));
  INPUT(thin, randn({side, 8}));
  INPUT(tall, randn({side, side / 2}));
  INPUT(positive, matmul(a, a.t()) + side * eye(side));
  INPUT(small, x.reshape({-1, 5, 5}) + 8 * eye(5));
  INPUT(points, randn({n / 4, 3}));

  template <class Run>
  void measure(std::string name, const Run& run) const {
    std::erase(name, ' ');
    name += "/" + std::to_string(n);
    if (name.find(only) == std::string::npos) return;
    const auto complete = [&] {
      [[maybe_unused]] const auto result = run();
      synchronize();
    };
    std::printf("%s %.3f\n", name.c_str(), median_us(complete, [] {}));
    std::fflush(stdout);
  }

  void making() const {
    CASE(zeros({n}));
    CASE(ones({n}));
    CASE(full({n}, 2.5));
    CASE(zeros_like(x));
    CASE(ones_like(x));
    CASE(full_like(x, 2.5));
    CASE(arange(n));
    CASE(linspace(0, 1, n));
    CASE(eye(side));
    CASE(rand({n}));
    CASE(randn({n}));
    CASE(randint(0, 100, {n}));
    CASE(randperm(n));
    CASE(rand_like(x));
    CASE(randn_like(x));
    CASE(randint_like(i, 0, 100));
    CASE(multinomial(pr, 5));
    CASE(multinomial(pr, 20, true));
  }

  void elementwise() const {
    CASE(add(x, y));
    CASE(sub(x, y));
    CASE(mul(x, y));
    CASE(div(x, y));
    CASE(floor_divide(x, y));
    CASE(remainder(x, y));
    CASE(fmod(x, y));
    CASE(copysign(x, y));
    CASE(nextafter(x, y));
    CASE(minimum(x, y));
    CASE(maximum(x, y));
    CASE(fmin(x, y));
    CASE(fmax(x, y));
    CASE(atan2(x, y));
    CASE(hypot(x, y));
    CASE(logaddexp(x, y));
    CASE(eq(x, y));
    CASE(ne(x, y));
    CASE(lt(x, y));
    CASE(le(x, y));
    CASE(gt(x, y));
    CASE(ge(x, y));
    CASE(isclose(x, y));
    CASE(allclose(x, y));
    CASE(equal(x, same));
    CASE(xlogy(x, p));
    CASE(pow(p, y));
    CASE(pow(x, 2));
    CASE(pow(p, 1.7));
    CASE(pow(wide, wide));
    CASE(lerp(x, y, p));
    CASE(lerp(x, y, 0.3));
    CASE(clamp(x, 0, 1));
    CASE(clamp_min(x, 0));
    CASE(clamp_max(x, 0));
    CASE(remainder(i, 7));
    CASE(floor_divide(i, 7));
    CASE(add(half, half));
    CASE(floor(x));
    CASE(ceil(x));
    CASE(trunc(x));
    CASE(round(x));
    CASE(frac(x));
    CASE(neg(x));
    CASE(abs(x));
    CASE(sign(x));
    CASE(signbit(x));
    CASE(nan_to_num(x));
    CASE(square(x));
    CASE(reciprocal(x));
    CASE(exp(x));
    CASE(exp2(x));
    CASE(expm1(x));
    CASE(sin(x));
    CASE(cos(x));
    CASE(tan(x));
    CASE(atan(x));
    CASE(sinh(x));
    CASE(cosh(x));
    CASE(tanh(x));
    CASE(asinh(x));
    CASE(sigmoid(x));
    CASE(erf(x));
    CASE(erfc(x));
    CASE(relu(x));
    CASE(isnan(x));
    CASE(isinf(x));
    CASE(isfinite(x));
    CASE(sqrt(p));
    CASE(rsqrt(p));
    CASE(log(p));
    CASE(log1p(p));
    CASE(log2(p));
    CASE(log10(p));
    CASE(asin(p));
    CASE(acos(p));
    CASE(atanh(p));
    CASE(erfinv(p));
    CASE(lgamma(p));
    CASE(digamma(p));
    CASE(logit(p));
    CASE(acosh(above));
    CASE(polygamma(1, p));
    CASE(gelu(x));
    CASE(bitwise_and(i, j));
    CASE(bitwise_or(i, j));
    CASE(bitwise_xor(i, j));
    CASE(bitwise_left_shift(i, j));
    CASE(bitwise_right_shift(i, j));
    CASE(bitwise_not(i));
    CASE(logical_and(m, k));
    CASE(logical_or(m, k));
    CASE(logical_xor(m, k));
    CASE(logical_not(m));
    CASE(where(m, x, y));
    CASE(masked_fill(x, m, 0));
  }

  void layers() const {
    CASE(nn::conv1d(signals, w1));
    CASE(nn::conv2d(images, w2));
    CASE(nn::conv3d(volumes, w3));
    CASE(nn::conv_transpose1d(signals, w1));
    CASE(nn::conv_transpose2d(images, w2));
    CASE(nn::conv_transpose3d(volumes, w3));
    CASE(nn::max_pool1d(signals, 2));
    CASE(nn::max_pool2d(images, 2));
    CASE(nn::max_pool3d(volumes, 2));
    CASE(nn::avg_pool1d(signals, 2));
    CASE(nn::avg_pool2d(images, 2));
    CASE(nn::avg_pool3d(volumes, 2));
    CASE(nn::adaptive_avg_pool1d(signals, 2));
    CASE(nn::adaptive_avg_pool2d(images, 2));
    CASE(nn::adaptive_avg_pool3d(volumes, 2));
    CASE(nn::adaptive_max_pool1d(signals, 2));
    CASE(nn::adaptive_max_pool2d(images, 2));
    CASE(nn::adaptive_max_pool3d(volumes, 2));
    CASE(nn::interpolate(images, {side, side}));
    CASE(nn::pad(images, {1, 1, 1, 1}));
    CASE(nn::batch_norm(images, channels, channels));
    CASE(nn::group_norm(images, 5));
    CASE(nn::rms_norm(r, {columns}));
    CASE(nn::layer_norm(r, {columns}));
    CASE(nn::normalize(r));
    CASE(nn::cosine_similarity(r, pr));
    CASE(nn::scaled_dot_product_attention(images, images, images));
    CASE(nn::embedding(picks, r));
    CASE(nn::one_hot(labels, columns));
    CASE(nn::silu(x));
    CASE(nn::mish(x));
    CASE(nn::softplus(x));
    CASE(nn::logsigmoid(x));
    CASE(nn::leaky_relu(x));
    CASE(nn::elu(x));
    CASE(nn::selu(x));
    CASE(nn::hardtanh(x));
    CASE(nn::relu6(x));
    CASE(nn::hardsigmoid(x));
    CASE(nn::hardswish(x));
    CASE(nn::dropout(x));
    CASE(nn::glu(r));
    CASE(softmax(r, 1));
    CASE(log_softmax(r, 1));
    CASE(nn::linear(a, a));
    CASE(nn::mse_loss(x, p));
    CASE(nn::l1_loss(x, p));
    CASE(nn::smooth_l1_loss(x, p));
    CASE(nn::huber_loss(x, p));
    CASE(nn::binary_cross_entropy_with_logits(x, p));
    CASE(nn::kl_div(x, p));
    CASE(nn::binary_cross_entropy(p, p));
    CASE(nn::nll_loss(r, labels));
    CASE(nn::cross_entropy(r, labels));
  }

  void indexed() const {
    CASE(masked_select(x, m));
    CASE(masked_scatter(x, m, y));
    CASE(nonzero(m));
    CASE(index_select(r, 0, picks));
    CASE(gather(r, 1, places));
    CASE(take(x, i));
    CASE(take_along_dim(r, places, 1));
    CASE(scatter(r, 1, places, pr));
    CASE(scatter_add(r, 1, places, pr));
    CASE(scatter_reduce(r, 1, places, pr, "amax"));
    CASE(index_reduce(r, 0, picks, pr, "amax"));
    CASE(index_add(r, 0, picks, pr));
    CASE(index_copy(r, 0, picks, pr));
    CASE(index_fill(r, 0, picks, 1));
  }

  void movement() const {
    CASE(x.to(float64));
    CASE(x.to(bfloat16));
    CASE(clone(x));
    CASE(r.t().contiguous());
    CASE(same.copy_(x));
    CASE(target.fill_(1));
    CASE(target.zero_());
    CASE(r.reshape({-1}));
    CASE(r.transpose(0, 1));
    CASE(r.select(0, 1));
    CASE(r.narrow(0, 1, 2));
    CASE(r.diagonal());
    CASE(r.unsqueeze(0));
    CASE(r.chunk(2));
    CASE(r.unbind(0));
    CASE(flip(r, {1}));
    CASE(roll(x, 3));
    CASE(roll(r, 3, 1));
    CASE(tril(r));
    CASE(triu(r));
    CASE(cat({x, y}));
    CASE(stack({x, y}));
    CASE(stack({x, y}, 1));
    CASE(r.repeat({2, 1}));
    CASE(tile(x, {2}));
    CASE(repeat_interleave(x, 2));
    CASE(diag(v));
    CASE(diag_embed(v));
  }

  void products() const {
    CASE(matmul(a, a));
    CASE(matmul(ah, ah));
    CASE(dot(x, y));
    CASE(mv(a, v));
    CASE(bmm(small, small));
    CASE(outer(v, v));
    CASE(linalg::cross(points, points));
    CASE(linalg::vecdot(r, pr));
    CASE(tensordot(a, a, 1));
    CASE(cdist(thin, thin));
    CASE(einsum("ij,ij->i", r, pr));
    CASE(inverse(a));
    CASE(det(a));
    CASE(slogdet(a));
    CASE(matrix_power(a, 3));
    CASE(cholesky(positive));
    CASE(linalg::solve(a, thin));
    CASE(linalg::solve(small, small));
    CASE(linalg::qr(a));
    CASE(linalg::eigh(positive));
    CASE(linalg::eigvalsh(positive));
    CASE(linalg::svd(a));
    CASE(linalg::svdvals(a));
    CASE(linalg::pinv(a));
    CASE(linalg::matrix_rank(a));
    CASE(linalg::lstsq(tall, column));
    CASE(solve_triangular(positive, column, true));
    CASE(linalg::vector_norm(x));
    CASE(linalg::matrix_norm(r));
  }

  void reductions() const {
    CASE(sum(x));
    CASE(sum(r, 0));
    CASE(sum(r, 1));
    CASE(amax(x));
    CASE(amax(r, 0));
    CASE(amax(r, 1));
    CASE(argmax(x));
    CASE(argmax(r, 0));
    CASE(argmax(r, 1));
    CASE(mean(r, 1));
    CASE(prod(r, 1));
    CASE(nansum(r, 1));
    CASE(nanmean(r, 1));
    CASE(logsumexp(r, 1));
    CASE(count_nonzero(r, 1));
    CASE(var(r, 1));
    CASE(amin(r, 1));
    CASE(argmin(r, 1));
    CASE(max(r, 1));
    CASE(min(r, 1));
    CASE(cumsum(r, 1));
    CASE(cumprod(r, 1));
    CASE(cummax(r, 1));
    CASE(cummin(r, 1));
    CASE(logcumsumexp(r, 1));
    CASE(r.std(1));
    CASE(norm(x));
    CASE(norm(r, 2, 1));
    CASE(norm(r, 1, 1));
    CASE(any(m));
    CASE(all(m));
    CASE(diff(x));
    CASE(trace(a));
    CASE(cov(a));
    CASE(corrcoef(a));
  }

  void order() const {
    CASE(sort(x));
    CASE(argsort(r));
    CASE(topk(r, 5));
    CASE(kthvalue(r, 5));
    CASE(median(x));
    CASE(median(r, 1));
    CASE(nanmedian(r, 1));
    CASE(mode(places));
    CASE(quantile(x, 0.9));
    CASE(nanquantile(x, 0.9));
    CASE(searchsorted(edges, x));
    CASE(bucketize(x, edges));
    CASE(isin(i, picks));
    CASE(unique(j));
    CASE(unique_consecutive(j));
    CASE(bincount(j));
    CASE(histc(x));
    CASE(histogram(x, 100));
  }
};

}  // namespace

int main(int argc, char** argv) {
  only = argc > 1 ? argv[1] : "";
  for (const Cases& cases : {Cases{25, 40, 10, 32}, Cases{250, 400, 50, 316}, Cases{2500, 4000, 100, 1000}}) {
    cases.making();
    cases.elementwise();
    cases.layers();
    cases.indexed();
    cases.movement();
    cases.products();
    cases.reductions();
    cases.order();
  }
}
