// Singular, rank-deficient, badly scaled and larger matrices.
#include <inlay/array.h>
#include <inlay/linalg.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

bool is_close(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && allclose(a, b, {.rtol = 1e-9, .atol = 1e-9});
}

Tensor identities(const Tensor& like, int64_t side) {
  return eye(side, {like.dtype(), like.device()}).expand({like.size(0), side, side});
}

}  // namespace

TEST_CASE("a singular matrix is named within its batch") {
  const Tensor batch = eye(3, on(float64)).repeat({4, 1, 1});
  batch[2] = make({{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}) / 8;
  CHECK_ERROR(linalg::inv(batch), "inv", "matrix 2", "singular", "hard_matrices_test.cpp:");
  CHECK_ERROR(linalg::solve(batch, ones({3}, on(float64))), "solve", "matrix 2", "singular");
  CHECK_ERROR(linalg::matrix_power(batch, -2), "matrix 2", "singular");
  batch[2] = make({{1, 2, 0}, {2, 1, 0}, {0, 0, 1}});
  CHECK_ERROR(linalg::cholesky(batch), "cholesky", "matrix 2", "positive");
  batch[{1, 1, 1}] = 0;
  CHECK_ERROR(linalg::solve_triangular(batch, batch, true), "matrix 1", "singular");
}

TEST_CASE("a matrix that is only badly scaled is solved") {
  const Tensor scales = make({1e-30, 1., 1e30}, float64);
  const Tensor a = make({{2, 1, 0}, {1, 3, 1}, {0, 1, 4}}, float64);
  const Tensor x = make({1, 2, 3}, float64);
  CHECK_VALUES(linalg::solve(a * scales[{":", None}], a.mv(x) * scales), {1, 2, 3}, 1e-12);
  CHECK_VALUES(linalg::solve(a * scales, a.mv(x)) * scales, {1, 2, 3}, 1e-12);
  CHECK_VALUES(linalg::slogdet(eye(40, on()) * 1e10).logabsdet, {400 * std::log(10)}, 1e-6);
}

TEST_CASE("a singular matrix has no logarithm of its determinant, nor a gradient of that") {
  const auto [sign, logarithm] = linalg::slogdet(make({{1., 2.}, {2., 4.}}));
  CHECK_VALUES(sign, {0});
  CHECK_VALUES(logarithm, {-INFINITY});
  const auto log_det = [](const Tensor& a) { return linalg::slogdet(a).logabsdet; };
  CHECK(!slope(log_det, leaf({{1, 2}, {2, 4}})).isfinite().all().item<bool>());
}

TEST_CASE("lstsq, pinv and matrix_rank do not take many rows for a lower rank") {
  const int64_t rows = device() == Device() ? 1 << 20 : 20'000;
  const Tensor x = linspace(0, 1000, rows, on());
  const Tensor line = stack({x, ones_like(x)}, 1);
  CHECK_VALUES(linalg::lstsq(line, 2 * x + 50).solution, {2, 50}, 1e-5);
  CHECK_VALUES(linalg::pinv(line).to(float64).mv(2 * x.to(float64) + 50), {2, 50}, 1e-4);
  CHECK_VALUES(linalg::matrix_rank(line), {2});
  CHECK_VALUES(linalg::matrix_rank(line.t()), {2});

  // The third column differs from a sum of the others only by rounding.
  const Tensor dependent = stack({x, ones_like(x), 0.3 * x + 0.7}, 1);
  const auto fit = linalg::lstsq(dependent, 2 * x + 50);
  CHECK_VALUES(fit.rank, {2});
  const double third = (2 * 0.3 + 50 * 0.7) / (1 + 0.3 * 0.3 + 0.7 * 0.7);
  CHECK_VALUES(fit.solution, {2 - 0.3 * third, 50 - 0.7 * third, third}, 1e-4);
}

TEST_CASE("lstsq agrees with pinv for every shape and rank") {
  manual_seed(5);
  for (const auto& [rows, columns, rank] :
       {std::tuple{7, 3, 3}, {3, 7, 3}, {4, 4, 4}, {7, 3, 2}, {3, 7, 1}, {5, 4, 4}}) {
    for (const int64_t sides : {2, 9}) {
      const Tensor a = randn({2, rows, rank}, on(complex128)).matmul(randn({2, rank, columns}, on(complex128)));
      const Tensor b = randn({2, rows, sides}, on(complex128));
      const Tensor inverse = linalg::pinv(a);
      CHECK(is_close(a.matmul(inverse).matmul(a), a));
      CHECK(is_close(inverse.matmul(a), inverse.matmul(a).adjoint()));
      CHECK(is_close(a.matmul(inverse), a.matmul(inverse).adjoint()));
      CHECK(is_close(linalg::lstsq(a, b).solution, inverse.matmul(b)));
      CHECK(is_close(linalg::lstsq(a, b).singular_values, linalg::svdvals(a)));
    }
  }
}

TEST_CASE("factorisations do not overflow or vanish on the way") {
  for (const auto& [dtype, scale] :
       {std::pair{float32, 3e38}, {float32, 1e-37}, {float64, 1.5e308}, {float64, 1e-306}}) {
    CAPTURE(dtype, scale);
    const Tensor turn = make({{0.6, 0.8}, {-0.8, 0.6}}, dtype);
    const auto [q, r] = linalg::qr(turn * scale);
    CHECK_VALUES(q.abs(), {0.6, 0.8, 0.8, 0.6}, 1e-6);
    CHECK_VALUES(r.diagonal().abs(), {scale, scale}, 1e-6);
    const Tensor a = make({{1, 1}, {-1, 1}}, dtype) * scale;
    const Tensor b = make({1., 0.5}, dtype) * scale;
    CHECK_VALUES(linalg::solve(a, b), {0.25, 0.75}, 1e-6);
    CHECK_VALUES(linalg::lstsq(a, b).solution, {0.25, 0.75}, 1e-6);
    CHECK_VALUES(linalg::inv(a) * scale, {0.5, -0.5, 0.5, 0.5}, 1e-5);
    CHECK_VALUES(linalg::pinv(a) * scale, {0.5, -0.5, 0.5, 0.5}, 1e-5);
    CHECK_VALUES(linalg::matrix_rank(a), {2});
    CHECK_VALUES(linalg::slogdet(a).logabsdet, {std::log(2) + 2 * std::log(scale)}, 1e-6);
  }
  CHECK_VALUES(linalg::solve(make({{1e30, 1e30}, {-1e-30, 1e-30}}), make({3e30, 1e-30})), {1, 2}, 1e-6);

  const Tensor tall = make({{1., 2.}, {3., 5.}, {1., 0.}});
  const auto gradients = [&](double scale) {
    const Tensor b = make({1., 2., 4.}) * scale;
    return cat({slope([&](const Tensor& a) { return linalg::lstsq(a, b).solution; }, tall * scale),
                slope([&](const Tensor& a) { return linalg::pinv(a).mv(b); }, tall * scale)}) *
           scale;
  };
  for (const double scale : {1e-30, 1e30}) CHECK_VALUES(gradients(scale), values(gradients(1)), 1e-4);
}

TEST_CASE("a NaN in a matrix is refused, or reaches the result") {
  for (const int64_t side : {2, 9, 130}) {
    for (const auto& [row, column] : {std::pair<int64_t, int64_t>{0, 0}, {side - 1, 0}, {side - 1, side - 1}}) {
      CAPTURE(side, row, column);
      const Tensor a = eye(side, on());
      a[{row, column}] = INFINITY;
      CHECK_ERROR(linalg::cholesky(a), "cholesky", "matrix 0");
      a[{row, column}] = NAN;
      CHECK_ERROR(linalg::cholesky(a), "cholesky", "matrix 0", "NaN");
      CHECK_ERROR(linalg::lstsq(a, a), "lstsq", "NaN");
      CHECK_VALUES(linalg::det(a), {NAN});
      CHECK_VALUES(linalg::slogdet(a).logabsdet, {NAN});
      CHECK(linalg::inv(a).isnan().any().item<bool>());
      CHECK(linalg::solve(a, ones({side}, on()))[row].isnan().item<bool>());
      const auto [q, r] = linalg::qr(a);
      CHECK((r[{0, column}].isnan() & r[{-1, -1}].isnan() & q[{":", -1}].isnan().all()).item<bool>());
      CHECK_VALUES(linalg::slogdet(a).sign, {NAN});
    }
  }
  CHECK_VALUES(linalg::det(make({{0.F, 1.F}, {NAN, 1.F}})), {NAN});
  const Tensor a = eye(12, on());
  a[{0, 0}] = INFINITY;
  CHECK_VALUES(linalg::solve(a, ones({12}, on()))[":2"], {0, 1});
  a[{1, 0}] = INFINITY;
  CHECK_VALUES(linalg::solve(a, ones({12}, on()))[1], {NAN});
}

TEST_CASE("a matrix that is too large for LAPACK is refused before anything is allocated") {
  const auto square = [](int64_t side, DType dtype) { return zeros({}, on(dtype)).expand({side, side}); };
  const int64_t bytes = extra_bytes([&] {
    CHECK_ERROR(linalg::eigh(square(32767, float32)), "eigh", "32767 x 32767", "32766");
    CHECK_ERROR(linalg::eigh(square(50'000, complex64), "U"), "too large");
    CHECK_ERROR(linalg::svd(square(26754, float16)), "svd", "26753");
    CHECK_ERROR(linalg::svd(square(20724, complex128)), "20723");
    CHECK_ERROR(linalg::svd(zeros({}, on()).expand({23170, 60'000}), false), "23169");
    CHECK_ERROR(linalg::pinv(square(26754, float64)), "pinv", "too large");
  });
  CHECK(bytes < 1 << 20);
}

TEST_CASE("a triangle is solved in any layout, for one vector or several") {
  manual_seed(6);
  const Tensor a = randn({2, 5, 5}, on(complex128)) + 4 * eye(5, on());
  for (const Tensor& laid : {a, a.transpose(), a.flip(1) + 4 * eye(5, on())}) {
    for (const int64_t columns : {1, 3}) {
      const Tensor b = randn({2, 5, columns}, on(complex128));
      CHECK(is_close(laid.triu().matmul(linalg::solve_triangular(laid, b, true)), b));
      CHECK(is_close(laid.tril().matmul(linalg::solve_triangular(laid, b, false)), b));
    }
  }
}

TEST_CASE("lstsq and pinv give the shortest solution when the rank is deficient") {
  const Tensor a = make({{1, 1}, {2, 2}, {0, 0}}, float64);
  const auto fit = linalg::lstsq(a, make({{2}, {4}, {3}}, float64));
  CHECK_VALUES(fit.solution, {1, 1}, 1e-12);
  CHECK_VALUES(fit.residuals, {9}, 1e-12);
  CHECK_VALUES(fit.rank, {1});
  CHECK(is_close(linalg::pinv(a), a.t() / 10));
  CHECK_VALUES(linalg::pinv(zeros({2, 1}, on())), {0, 0});

  manual_seed(1);
  const Tensor low = matmul(randn({2, 12, 3}, on(float64)), randn({2, 3, 9}, on(float64)));
  const Tensor inverse = linalg::pinv(low);
  CHECK_VALUES(linalg::matrix_rank(low), {3, 3});
  CHECK(is_close(low.matmul(inverse).matmul(low), low));
  CHECK(is_close(inverse.matmul(low).matmul(inverse), inverse));
}

TEST_CASE("the factors of a batch multiply back to it") {
  manual_seed(2);
  for (const DType dtype : {float64, complex128}) {
    for (const auto& [rows, columns] : {std::pair{4, 4}, {21, 9}, {9, 21}, {1, 3}}) {
      CAPTURE(dtype, rows, columns);
      const Tensor a = randn({3, rows, columns}, on(dtype));
      const int64_t least = std::min(rows, columns);
      const auto [q, r] = linalg::qr(a);
      CHECK(is_close(q.matmul(r), a));
      CHECK(is_close(q.adjoint().matmul(q), identities(a, least)));
      CHECK(equal(r, r.triu()));
      const auto [u, s, vh] = linalg::svd(a, false);
      CHECK(is_close((u * s.unsqueeze(1)).matmul(vh), a));
      CHECK(is_close(linalg::svdvals(a), s));
      const Tensor whole = linalg::svd(a).u;
      CHECK(is_close(whole.matmul(whole.adjoint()), identities(a, rows)));

      const Tensor positive = a.matmul(a.adjoint()) + identities(a, rows);
      const Tensor lower = linalg::cholesky(positive);
      CHECK(is_close(lower.matmul(lower.adjoint()), positive));
      const auto [scales, axes] = linalg::eigh(positive.tril());
      CHECK(is_close((axes * scales.unsqueeze(1)).matmul(axes.adjoint()), positive));
      CHECK(is_close(positive.matmul(linalg::solve(positive, a)), a));
      CHECK(is_close(positive.matmul(linalg::inv(positive)), identities(a, rows)));
      CHECK(is_close(linalg::slogdet(positive).logabsdet, scales.log().sum(1)));
    }
  }
}

TEST_CASE("a matrix that is not finite is refused by the iterative factorisations") {
  const Tensor batch = ones({2, 3, 3}, on());
  batch[{1, 2, 0}] = NAN;
  CHECK_ERROR(linalg::svd(batch), "svd", "matrix 1");
  CHECK_ERROR(linalg::eigh(batch), "eigh", "matrix 1");
}

TEST_CASE("einsum multiplies the cheapest pair first") {
  const Tensor tall = ones({2000, 2}, on());
  Tensor product;
  const int64_t bytes = extra_bytes([&] { product = einsum("ij,kj,k->i", tall, tall, tall[{":", 0}]); });
  CHECK(bytes < 2000 * 2000);
  CHECK_VALUES(product[0], {4000});
}

TEST_CASE("cdist is exact for points that are close together and far from the origin") {
  const Tensor points = full({40, 3}, 1000, on());
  points[{":", 0}] += arange(40, on()) / 64;
  const Tensor distances = cdist(points, points);
  CHECK(equal(distances, (arange(40, on()).unsqueeze(1) - arange(40, on())).abs() / 64));
  const auto own_distances = [](const Tensor& x) { return cdist(x, x); };
  CHECK_VALUES(slope(own_distances, leaf({{0, 0}, {3, 4}})), {-1.2, -1.6, 1.2, 1.6}, 1e-12);
}

TEST_CASE("cdist holds few differences at a time, in either pass") {
  manual_seed(7);
  constexpr int64_t count = 300;
  constexpr int64_t length = 256;
  const Tensor centres = randn({10, length}, on(float64));
  const Tensor x =
      (centres[arange(count).remainder(10)] + 0.1 * randn({count, length}, on(float64))).detach().requires_grad_();
  const Tensor weights = randn({count, count}, on(float64));
  for (const double p : {1.0, 2.0}) {
    Tensor distances;
    Tensor gradient;
    const int64_t bytes = extra_bytes([&] {
      distances = cdist(x, x.detach(), p);
      gradient = grad((distances * weights).sum(), {x})[0];
    });
    CHECK(bytes < count * count * length * 8 / 3);
    for (const int64_t row : {0, 149, 299}) {
      const Tensor expected = (x[row] - x.detach()).norm(p, 1);
      CHECK(is_close(distances[row], expected));
      CHECK(is_close(gradient[row], grad((expected * weights[row]).sum(), {x})[0][row]));
    }
  }
  const Tensor a = randn({5, 1, 20, 600}, on(float64));
  const Tensor b = randn({7, 18, 600}, on(float64));
  CHECK(is_close(cdist(a, b, 1)[{4, 6}], cdist(a[{4, 0}], b[6], 1)));
}

TEST_CASE("the CPU factors large matrices rightly, with the same bits on any number of threads") {
  manual_seed(3);
  const int threads = num_threads();
  for (const auto& [rows, columns] : {std::pair{130, 130}, {201, 140}, {140, 201}, {20, 150}, {150, 20}}) {
    const DType dtype = rows == 130 ? complex128 : float64;
    CAPTURE(rows, columns);
    const Tensor a = randn({2, rows, columns}, {dtype});
    const Tensor square = randn({2, rows, rows}, {dtype});
    const Tensor positive = a.matmul(a.adjoint()) + identities(a, rows);
    const auto factors = [&](int count) {
      set_num_threads(count);
      const auto [q, r] = linalg::qr(a, "complete");
      return std::vector{q, r, linalg::solve(square, a), linalg::cholesky(positive), linalg::qr(a).q};
    };
    const std::vector<Tensor> found = factors(1);
    CHECK(is_close(found[0].matmul(found[1]), a));
    CHECK(is_close(found[0].adjoint().matmul(found[0]), identities(a, rows)));
    CHECK(is_close(square.matmul(found[2]), a));
    CHECK(is_close(found[3].matmul(found[3].adjoint()), positive));
    CHECK(is_close(found[4], found[0].narrow(2, 0, std::min(rows, columns))));
    CHECK(std::ranges::equal(found, factors(3), [](const Tensor& x, const Tensor& y) { return equal(x, y); }));
  }
  set_num_threads(threads);

  const Tensor spoilt = eye(150).repeat({2, 1, 1});
  spoilt[{1, 100, 100}] = 0;
  CHECK_ERROR(linalg::cholesky(spoilt), "matrix 1");
  CHECK_ERROR(linalg::inv(spoilt), "matrix 1");
}

TEST_CASE("small matrices of every size are solved, with rows exchanged") {
  manual_seed(4);
  for (int64_t side = 1; side <= 10; ++side) {
    const Tensor a = randn({5, side, side}, on(float64));
    CHECK(is_close(a.matmul(linalg::inv(a)), identities(a, side)));
    CHECK(is_close(a[0].matmul(linalg::solve(a[0], a)), a));
    CHECK(is_close(linalg::det(a), linalg::det(a.to(complex128)).real()));
  }
}

TEST_CASE("pinv counts a singular value just above its tolerance, and none just below") {
  manual_seed(9);
  const Tensor u = linalg::qr(randn({30, 20}, on(float64))).q;
  const Tensor v = linalg::qr(randn({20, 20}, on(float64))).q;
  constexpr double rtol = 1e-4;
  for (const double margin : {1e-9, 0.5, 0.999, 1.001, 1.5, 3.0, 100.0}) {
    CAPTURE(margin);
    const Tensor s = linspace(1, 0.5, 20, on(float64));
    s[-1] = rtol * margin;
    const Tensor expected = (v * s.reciprocal().where(s > rtol, 0)).matmul(u.t());
    CHECK(allclose(linalg::pinv((u * s).matmul(v.t()), rtol), expected, {.rtol = 1e-8, .atol = 1e-6}));
  }
}
