// The fused kernels against the ops run one at a time, at sizes that cross blocks, tiles and threads.
#include "compositions.h"
#include "fusing.h"

using namespace inlay;
using namespace testing;

namespace {

bool is_gpu() { return device() != Device(); }

Tensor noise(const Shape& shape, DType dtype = float32) {
  const Tensor real = randn(shape, {.dtype = float64}) * (is_integer(dtype) ? 50 : 1);
  const Tensor values = is_complex(dtype) ? real + std::complex(0.0, 1.0) * randn(shape) : real;
  return (dtype == bool_ ? values > 0 : values.to(dtype)).to(device()).clone();
}

// Each has the shape, or broadcasts to it.
std::vector<Tensor> layouts(int64_t rows, int64_t columns) {
  return {noise({rows, columns}),
          noise({columns, rows}).transpose(),
          noise({rows + 1, columns + 3})[{"1:", "2:-1"}],
          noise({rows, 2 * columns})[{"::-1", "::2"}],
          noise({columns}),
          noise({rows, 1}),
          noise({})};
}

Tensor changed(const Tensor& start, const std::function<void(const Tensor&)>& write) {
  Tensor t = start.clone();
  write(t);
  return t;
}

}  // namespace

TEST_CASE("fused kernels: every dtype, and every mix of two") {
  const int64_t n = is_gpu() ? 70 : 4500;
  for (const DType first : all_dtypes()) {
    for (const DType second : all_dtypes()) {
      if (first == DType::int4 || second == DType::int4) continue;
      CAPTURE(first, second);
      const Tensor a = noise({n}, first);
      const Tensor b = noise({n}, second);
      const Tensor m = noise({n}, bool_);
      CHECK_SAME_FUSED(where(a * b != a, a * b + a, b).to(first) * b);
      CHECK_SAME_FUSED(tanh(a * b) / b);
      CHECK_SAME_FUSED((a * b).sum());
      CHECK_SAME_FUSED(a[m] * b[m]);
      if (is_complex(second) && !is_complex(first)) continue;
      CHECK_SAME_FUSED(changed(a, [&](const Tensor& t) { t[m] = b[m] * t[m]; }));
    }
  }
}

TEST_CASE("fused kernels: integers wrap at each step") {
  for (const DType dtype : {int8, uint8, int16, int32, int64}) {
    CAPTURE(dtype);
    const Tensor a = (noise({300}, int64) * 7919 * 104729).to(dtype).clone();
    CHECK_SAME_FUSED(maximum(a * a + 100, -a) < abs(a - 127));
    CHECK_SAME_FUSED((pow(a + 1, a & 7) ^ ~a).to(float64));
    CHECK_SAME_FUSED(sign(a * 3).amin());
  }
}

TEST_CASE("fused kernels: any layout of inputs and target") {
  const Shape shape = GENERATE(Shape{3, 2500}, Shape{70, 300}, Shape{900, 5});
  const int64_t rows = is_gpu() ? std::min<int64_t>(shape[0], 20) : shape[0];
  const int64_t columns = is_gpu() ? std::min<int64_t>(shape[1], 150) : shape[1];
  const Tensor whole = noise({rows, columns});
  const Tensor m = noise({rows, columns}, bool_);
  for (const Tensor& a : layouts(rows, columns)) {
    CAPTURE(rows, columns, a.shape(), a.strides());
    CHECK_SAME_FUSED(exp(a * whole) - a);
    CHECK_SAME_FUSED((a * whole).sum());
    CHECK_SAME_FUSED((a + whole)[a * whole > 0]);
    CHECK_SAME_FUSED((a - whole)[m[{":", 0}]]);
    if (a.shape() != whole.shape()) continue;
    const auto written = [&](const std::function<void()>& write) {
      a.copy_(whole * 2);
      write();
      return a.clone();
    };
    CHECK_SAME_FUSED(written([&] { a -= 0.5 * a * whole; }));
    CHECK_SAME_FUSED(written([&] { a[abs(a) < 1] *= 3; }));
    CHECK_SAME_FUSED(written([&] { a[m] /= sin(whole[m]); }));
  }
}

TEST_CASE("fused kernels: masks of every density") {
  const int64_t n = is_gpu() ? 3000 : 70'001;
  const double share = GENERATE(0.0, 0.002, 0.1, 0.5, 0.999, 1.0);
  const DType dtype = GENERATE(float32, float64, bfloat16);
  const Tensor a = noise({n}, dtype);
  const Tensor b = noise({n}, dtype);
  const Tensor m = (rand({n}, on()) < share).clone();
  CHECK_SAME_FUSED(changed(a, [&](const Tensor& t) { t[m] += 0.1 * b[m]; }));
  CHECK_SAME_FUSED(changed(a, [&](const Tensor& t) { t[m] = exp(b[m]) * t[m]; }));
  CHECK_SAME_FUSED(erf(a[m]) + b[m]);
  CHECK_SAME_FUSED((a[m] > b[m]).sum());

  const Tensor squares = pow(a[m] - b[m], 2).to(float64).clone();
  const Threshold threshold(0);
  const double tolerance = dtype == float64 ? 1e-13 : (dtype == float32 ? 2e-7 : 4e-3);
  CHECK_VALUES(pow(a[m] - b[m], 2).sum(), values(squares.sum()), tolerance);
  CHECK_VALUES(pow(a[m] - b[m], 2).mean(), values(squares.mean()), tolerance);
}

TEST_CASE("fused kernels: a mean under a mask is finite if it fits, and ignores what is masked out") {
  const Threshold threshold(0);
  const Tensor m = make({true, false, true, true});
  CHECK_VALUES(make({1e308, NAN, 1e308, 1e308}, float64)[m].mean(), {1e308}, 1e-15);
  CHECK_VALUES(make({3e38, INFINITY, 3e38, 3e38})[m].mean(), {3e38}, 1e-7);
}

TEST_CASE("fused kernels: reductions over any axes have the bits of the unfused ones") {
  const std::vector<Shape> large = {{40'000},  {3, 20'000},  {20'000, 3}, {300, 1100},
                                    {700, 12}, {9, 40, 130}, {50, 70, 2}};
  const std::vector<Shape> small = {{9000}, {40, 30}, {3, 9, 20}};
  for (const Shape& shape : is_gpu() ? small : large) {
    for (const DType dtype : {float32, float64, float16}) {
      const Tensor a = noise(shape, dtype);
      const Tensor row = noise({shape.back()}, dtype);
      for (unsigned chosen = 1; chosen < 1U << shape.size(); ++chosen) {
        Shape axes;
        for (size_t axis = 0; axis < shape.size(); ++axis) {
          if ((chosen >> axis & 1) != 0) axes.push_back(static_cast<int64_t>(axis));
        }
        CAPTURE(shape, dtype, axes);
        CHECK_SAME_FUSED((a * row).mean(axes));
        CHECK_SAME_FUSED((a + row).amax(axes));
        CHECK_SAME_FUSED(round(a).argmin(axes));
        CHECK_SAME_FUSED((a > row).sum(axes));
        CHECK_SAME_FUSED((a < 4).all(axes));
      }
    }
  }
}

TEST_CASE("fused kernels: the thread count changes no bit") {
  const Threshold threshold(0);
  const Tensor a = noise({is_gpu() ? 1000 : 300'000}, float64);
  const auto results = [&](int threads) {
    const int before = num_threads();
    set_num_threads(threads);
    std::string bits = bits_of(exp(a[a > 0]).sum()) + bits_of((a * a).sum()) + bits_of(sin(a) * a);
    set_num_threads(before);
    return bits;
  };
  CHECK((results(1) == results(3)));
}

TEST_CASE("fused kernels: a statement too long for one formula, or for the back end, is cut") {
  const OnlyCompositions declined(GENERATE(false, true));
  const DType dtype = GENERATE(float16, complex128);
  std::vector<Tensor> terms(25);
  for (Tensor& term : terms) term = noise({3000}, dtype);
  const std::function<Tensor(size_t, size_t)> tree = [&](size_t first, size_t count) {
    if (count == 1) return terms[first] * (1 + static_cast<double>(first) / 8);
    return tree(first, count / 2) - tree(first + count / 2, count - count / 2);
  };
  const std::function<Tensor(int)> horner = [&](int degree) {
    return degree == 0 ? terms[0] / 4 : horner(degree - 1) * terms[0] / 4 + degree;
  };
  CHECK_SAME_FUSED(tree(0, terms.size()));
  CHECK_SAME_FUSED(horner(60));
  CHECK_SAME_FUSED(changed(terms[0], [&](const Tensor& t) { t[tree(0, 9) != tree(3, 9)] *= 2; }));
  CHECK_SAME_FUSED(changed(terms[0], [&](const Tensor& t) { t += tree(1, 10); }));
}
