// Ops whose result fits, on numbers at either end of the range. The expected values are the mathematical ones.
#include <inlay/functional.h>
#include <inlay/training.h>

#include <cmath>
#include <numbers>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

struct Extreme {
  DType dtype;
  double size;
};
const std::vector<Extreme> largest_sizes = {{float32, 3e38}, {float64, 1.7e308}};
const std::vector<Extreme> extreme_sizes = {
    {float32, 3e38}, {float64, 1.7e308}, {float32, 1e-30}, {float32, 1e-37}, {float64, 1e-305}};

}  // namespace

TEST_CASE("a direction does not depend on the scale") {
  for (const auto& [dtype, size] : extreme_sizes) {
    CAPTURE(dtype, size);
    const Tensor x = make({{0.75, 1.}}, dtype) * size;
    CHECK_VALUES(nn::normalize(x, 2, 1, 0), {0.6, 0.8}, 1e-6);
    CHECK_VALUES(nn::normalize(x, 1, 1, 0), {3. / 7, 4. / 7}, 1e-6);
    CHECK_VALUES(nn::cosine_similarity(x, x.flip(1), 1, 0), {0.96}, 1e-6);
    CHECK_VALUES(nn::rms_norm(x, {2}, {}, 0), {0.6 * std::numbers::sqrt2, 0.8 * std::numbers::sqrt2}, 1e-6);
    const auto first = [](const Tensor& t) { return nn::normalize(t, 2, 1, 0)[{0, 0}]; };
    CHECK_VALUES(slope(first, x) * size, {0.512, -0.384}, 1e-5);
    CHECK_VALUES(slope([](const Tensor& t) { return t.norm(); }, x), {0.6, 0.8}, 1e-6);
    CHECK_VALUES(slope([](const Tensor& t) { return t[{0, 0}].hypot(t[{0, 1}]); }, x), {0.6, 0.8}, 1e-6);
    CHECK_VALUES(slope([](const Tensor& t) { return t.std(); }, make({-1, 1}, dtype) * size),
                 {-std::sqrt(0.5), std::sqrt(0.5)}, 1e-6);
  }
  CHECK_VALUES(nn::normalize(make({{3e38, 0.}, {0., 0.}, {1e-13, 0.}})), {1, 0, 0, 0, 0.1, 0}, 1e-6);
  CHECK_VALUES(nn::normalize(full({1, 2}, std::complex(3e38, 3e38), on(complex64))).imag(), {0.5, 0.5}, 1e-6);
}

TEST_CASE("a cosine is at most 1, and keeps its derivatives there") {
  manual_seed(1);
  const Tensor x = randn({300, 3}, on());
  CHECK(nn::cosine_similarity(x, x).max().item<double>() == 1);
  CHECK(nn::cosine_similarity(x, -x).min().item<double>() == -1);
  CHECK(x.corrcoef().abs().max().item<double>() == 1);
  const Tensor wide = x[":20"].to(float64);
  CHECK(gradcheck([&](const Tensor& t) { return nn::cosine_similarity(t, wide); }, {wide}, {.order = 2}).message == "");
}

TEST_CASE("correlations and covariances that fit do not overflow or vanish on the way") {
  for (const auto& [dtype, size] : extreme_sizes) {
    CAPTURE(dtype, size);
    const Tensor x = stack({make({-1, 0, 1}, dtype) * size, make({1, 3, 2}, dtype)});
    CHECK_VALUES(x.corrcoef(), {1, 0.5, 0.5, 1}, 1e-6);
    CHECK_VALUES(x.cov()[{0, 1}], {size / 2}, 1e-6);
    CHECK_VALUES(x[1].cov(1, {}, full({3}, size, on(dtype))), {1}, 1e-6);
  }
  const Tensor wave = make({1e19, -1e19}).repeat({500});
  CHECK_VALUES(wave.cov(0), {1e38}, 1e-5);
  CHECK_VALUES(wave.cov(0, full({1000}, 7, on(int64))), {1e38}, 1e-5);
}

TEST_CASE("statistics at the very ends of the range keep their digits") {
  CHECK_VALUES(make({2e-19, -2e-19}).repeat({50'000}).var({}, {.correction = 0}), {4e-38}, 1e-6);
  CHECK_VALUES(nn::batch_norm(make({{3e38}}), make({-3e38}), make({1e38})), {6e19}, 1e-6);
  CHECK_VALUES(nn::rms_norm(make({0x3p-149, 0x4p-149}), {2}, {}, 0),
               {0.6 * std::numbers::sqrt2, 0.8 * std::numbers::sqrt2}, 1e-6);
}

TEST_CASE("gradients are clipped whatever their size") {
  const auto clipped = [](const Tensor& gradient, double max_norm) {
    const std::vector parameters = {zeros_like(gradient).requires_grad_(), zeros_like(gradient).requires_grad_()};
    for (const Tensor& parameter : parameters) parameter.set_grad(gradient.clone());
    nn::clip_grad_norm_(parameters, max_norm);
    return parameters[1].grad();
  };
  for (const auto& [dtype, size] : extreme_sizes) {
    CAPTURE(dtype, size);
    const Tensor gradient = full({2}, size, on(dtype));
    const double limit = size > 1 ? 1e-3 : size;
    CHECK_VALUES(clipped(gradient, limit), {limit / 2, limit / 2}, 1e-5);
    CHECK(equal(clipped(gradient, size > 1 ? INFINITY : 3 * size), gradient));
  }
  CHECK_VALUES(clipped(full({2}, 60000, on(float16)), 1), {0.5, 0.5});
  CHECK_VALUES(clipped(zeros({2}, on()), 0), {0, 0});
}

TEST_CASE("an average that fits does not overflow or cancel on the way") {
  for (const auto& [dtype, size] : extreme_sizes) {
    CAPTURE(dtype, size);
    const Tensor image = full({1, 1, 3, 3}, size, on(dtype));
    CHECK_VALUES(nn::avg_pool2d(image, 3), {size}, 1e-6);
    CHECK_VALUES(nn::avg_pool2d(image, 2, 2, 1, false, false), Values(4, size), 1e-6);
    CHECK_VALUES(nn::adaptive_avg_pool2d(image, 2), Values(4, size), 1e-6);
    CHECK_VALUES(nn::interpolate(image, 2, {}, "area"), Values(4, size), 1e-6);
    CHECK_VALUES(nn::interpolate(image, 5, {}, "bicubic"), Values(25, size), 1e-6);
    CHECK_VALUES(image.nanmean(), {size}, 1e-6);
  }
  const Tensor cancelling = make({{{1e8, -1e8, 1e8, -1e8}, {1., 3., 1., 3.}}});
  CHECK_VALUES(nn::avg_pool2d(cancelling, 2), {1, 1});
  CHECK_VALUES(nn::adaptive_avg_pool2d(cancelling.transpose(), {2, 1}), {1, 1});
  CHECK(nn::avg_pool1d(make({{INT64_MIN, INT64_MIN + 1}}), 2).item<int64_t>() == INT64_MIN + 1);
}

TEST_CASE("a point between two numbers does not overflow on the way") {
  for (const auto& [dtype, size] : largest_sizes) {
    CAPTURE(dtype);
    const Tensor ends = make({size, -size}, dtype);
    CHECK_VALUES(ends[0].lerp(ends[1], make({0., 0.25, 0.5, 1.}, dtype)), {size, size / 2, 0, -size}, 1e-6);
    CHECK_VALUES(zeros({}, on(dtype)).lerp(ends[0], -1), {-size}, 1e-6);
    CHECK_VALUES(nn::interpolate(ends.reshape({1, 1, 2}), 3, {}, "linear", true), {size, 0, -size}, 1e-6);
    CHECK_VALUES(ends.quantile(0.75), {size / 2}, 1e-6);
  }
  CHECK_VALUES(make({3e38}, complex64).lerp(make({-3e38}, complex64), 0.25).real(), {1.5e38}, 1e-6);
  CHECK_VALUES(make({0x1p-149}).lerp(make({0x3p-149}), make({0., 1.})), {0x1p-149, 0x3p-149});
}

TEST_CASE("a mean loss that fits does not overflow on the way") {
  for (const auto& [dtype, size] : largest_sizes) {
    CAPTURE(dtype);
    const Tensor x = make({size, 0., 0., 0.}, dtype);
    CHECK_VALUES(nn::l1_loss(x, -x), {size / 2}, 1e-6);
    CHECK_VALUES(nn::smooth_l1_loss(x, -x, "mean", 4), {size / 2}, 1e-6);
    CHECK_VALUES(nn::huber_loss(x, -x), {size / 2}, 1e-6);
    const auto squared = [](const Tensor& t) { return nn::mse_loss(t, -t.detach()); };
    CHECK_VALUES(squared(x.sqrt()), {size}, 1e-6);
    CHECK_VALUES(slope(squared, x.sqrt()), {std::sqrt(size), 0, 0, 0}, 1e-6);
  }
  CHECK_VALUES(nn::smooth_l1_loss(make({1e-30}), make({0.}), "mean", 1e-29), {5e-32}, 1e-6);
}

TEST_CASE("a product and its gradient do not overflow or vanish on the way") {
  const Tensor rows = make({{0x1p-700, 0x1p-700, 0x1p700, -0x1p700}, {0x1p700, 0x1p700, 0x1p700, 0.0}}, float64);
  CHECK_VALUES(rows.prod(1), {-1, 0});
  CHECK_VALUES(make({4.0, 0.25}).repeat({1 << 14}).prod(), {1});
  const Tensor x = make({0x1p-100, 0x1p-100, 0x1p100, 0x1p100}, float32);
  const Values others = {0x1p100, 0x1p100, 0x1p-100, 0x1p-100};
  CHECK_VALUES(slope([](const Tensor& t) { return t.prod(); }, x), others);
  CHECK_VALUES(slope([](const Tensor& t) { return t.cumprod(0)[3]; }, x), others);
  CHECK_VALUES(slope([](const Tensor& t) { return t.prod(); }, leaf({0x1p-700, 0x1p-700, 0x1p700, 0x1p700})),
               {0x1p700, 0x1p700, 0x1p-700, 0x1p-700});
}

TEST_CASE("a product of float32 that leaves the range of float64 is 0 only if it stays out") {
  const Tensor tiny = full({24}, 0x1p-100, on());
  const Tensor huge = full({24}, 0x1p100, on());
  CHECK_VALUES(stack({tiny, huge}, 1).repeat({16, 1}).prod(), {1});
  CHECK_VALUES(cat({tiny, tiny, huge}).prod(), {0});
  CHECK_VALUES(stack({cat({tiny, tiny}), cat({tiny, huge}), cat({huge, 0 * huge})}).prod(1), {0, 1, 0});
  CHECK_VALUES(full({3001}, -0.5, on()).prod().signbit(), {1});
}
