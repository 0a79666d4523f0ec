// Convolution, pooling and batch_norm in float32, where the CPU has kernels, against their compositions in float64.
#include <inlay/functional.h>

#include <array>
#include <cmath>

#include "wider.h"

using namespace inlay;
using namespace testing;

namespace {

struct Geometry {
  Shape in;
  Shape weight;
  Axes stride = 1;
  Axes padding = 0;
  Axes dilation = 1;
  int64_t groups = 1;
};

Tensor convolve(const Geometry& g, const Tensors& x) {
  if (g.in.size() == 3) return nn::conv1d(x[0], x[1], {}, g.stride, g.padding, g.dilation, g.groups);
  if (g.in.size() == 4) return nn::conv2d(x[0], x[1], {}, g.stride, g.padding, g.dilation, g.groups);
  return nn::conv3d(x[0], x[1], {}, g.stride, g.padding, g.dilation, g.groups);
}

}  // namespace

TEST_CASE("a convolution and its gradients are right however the work is cut") {
  manual_seed(1);
  const Geometry geometries[] = {
      {{1, 3, 45, 40}, {7, 3, 7, 7}, 2, 3},            // several pieces of one image
      {{5, 37, 9, 11}, {10, 37, 3, 3}, 1, 1},          // several images in a piece, and several blocks of channels
      {{2, 270, 4, 3}, {261, 270, 1, 1}},              // windows of one pixel
      {{2, 5, 23, 21}, {4, 5, 1, 1}},                  // the same, where the image lies
      {{3, 4, 9, 8}, {6, 4, 1, 1}, 2},                 // pixels that no window has
      {{2, 6, 10, 9}, {6, 1, 3, 2}, {1, 3}, 4, 2, 6},  // a group for each channel, and windows that are all padding
      {{1, 2, 1000}, {4, 1, 300}, 1, 0, 2, 2},
      {{2, 4, 5, 6, 7}, {6, 2, 2, 3, 3}, {2, 1, 2}, {1, 0, 2}, {1, 2, 1}, 2}};
  for (const Geometry& g : geometries) {
    CAPTURE(g.in, g.weight);
    check_against_float64([&](const Tensors& x) { return convolve(g, x); }, {randn(g.in, on()), randn(g.weight, on())});
  }
}

TEST_CASE("a convolution that is made of products does not unfold a whole image") {
  manual_seed(3);
  const Geometry geometries[] = {{{1, 1, 40'000}, {1, 1, 301}},
                                 {{1, 1, 6000}, {1, 1, 3000}},
                                 {{2, 2, 150, 140}, {2, 1, 19, 21}, 1, 3, 1, 2},
                                 {{1, 1, 30, 30, 30}, {1, 1, 9, 9, 9}}};
  for (const Geometry& g : geometries) {
    CAPTURE(g.in, g.weight);
    const Tensors inputs = {randn(g.in, on(float64)), randn(g.weight, on(float64))};
    const auto conv = [&](const Tensors& x) { return convolve(g, x); };
    CHECK(extra_bytes([&] { with_gradients(conv, inputs); }) < 24 << 20);
    check_against_float64(conv, {inputs[0].to(float32), inputs[1].to(float32)});
  }
}

TEST_CASE("nearest finds the right sample of a long signal") {
  const int64_t length = device() == Device() ? 5'000'001 : 70'001;
  const Tensor signal = arange(length, on(int32));
  const Tensor thrice = nn::interpolate(signal.reshape({1, 1, -1}), 3 * length).reshape({-1, 3});
  CHECK((thrice == signal.unsqueeze(1)).all().item<bool>());
}

TEST_CASE("a convolution gives the same bits on any number of threads") {
  manual_seed(2);
  const int threads = num_threads();
  const Tensors inputs = {randn({3, 40, 24, 24}), randn({50, 40, 3, 3})};
  const auto on_threads = [&](int count) {
    set_num_threads(count);
    return with_gradients([](const Tensors& x) { return nn::conv2d(x[0], x[1], {}, 1, "same"); }, inputs);
  };
  // With no vectors it is made of matrix products, which make no such promise.
  const double tolerance = build_info().find("SCALAR") != std::string::npos ? 1e-3 : 0;
  const Tensors alone = on_threads(1);
  const Tensors shared = on_threads(5);
  for (size_t i = 0; i < alone.size(); ++i) CHECK(allclose(alone[i], shared[i], {.rtol = 0, .atol = tolerance}));
  set_num_threads(threads);
}

TEST_CASE("convolutions refuse what cannot be") {
  const Tensor x = zeros({4, 5, 5}, on());
  const Tensor weight = zeros({2, 4, 3, 3}, on());
  CHECK(nn::conv2d(x, weight, {}, 1, "valid").shape() == Shape{2, 3, 3});
  CHECK_ERROR(nn::conv2d(x, weight, {}, 1, 0, 3), "conv2d", "spans 7", "kernels_test.cpp:");
  CHECK_ERROR(nn::conv2d(x, weight, {}, 2, "same"), "stride of 1");
  CHECK_ERROR(nn::conv2d(x, weight, {}, 1, "full"), "\"full\"");
  CHECK_ERROR(nn::conv2d(x, weight, {}, {1, 1, 1}), "stride", "[1, 1, 1]");
  CHECK_ERROR(nn::conv2d(x, weight, {}, 0), "stride", "[0]");
  CHECK_ERROR(nn::conv2d(x, weight, {}, 1, 0, 1, 2), "takes 8 channels");
  CHECK_ERROR(nn::conv2d(x, weight.to(float64)), "float32", "float64");
  CHECK_ERROR(nn::conv_transpose2d(x[":2"], weight, {}, 2, 0, 2), "output padding");
}

TEST_CASE("max_pool keeps NaN, and gives the gradient to the first of equals") {
  manual_seed(3);
  const Tensor ties = randint(0, 3, {2, 3, 21, 37}, on());
  check_against_float64([](const Tensors& x) { return nn::max_pool2d(x[0], 3, 2, 1); }, {ties});
  check_against_float64([](const Tensors& x) { return nn::max_pool2d(x[0], {2, 4}, {1, 3}, 1, 2, true); }, {ties});
  for (const DType dtype : {float32, float64}) {
    const Tensor x = make({{-INFINITY, -INFINITY, 1.F, NAN, 5.F, 5.F, 2.F}}, dtype).requires_grad_();
    const Tensor y = nn::max_pool1d(x, 2, 2, 1);
    CHECK_VALUES(y, {-INFINITY, 1, NAN, 5});
    CHECK_VALUES(grad(y.sum(), {x})[0], {1, 0, 1, 1, 0, 1, 0});
  }
}

TEST_CASE("batch_norm is right far from zero, and moves its running statistics") {
  manual_seed(4);
  const auto train = [](const Tensors& x) { return nn::batch_norm(x[0], {}, {}, x[1], x[2], true); };
  for (const auto& [scale, centre] : {std::pair{1.0, 0.0}, {1.0, 1e6}, {1e30, 0.0}})
    check_against_float64(train, {randn({3, 5, 7, 9}, on()) * scale + centre, randn({5}, on()), randn({5}, on())});

  for (const DType dtype : {float32, float64}) {
    const Tensor mean = ones({1}, on(dtype));
    const Tensor variance = ones({1}, on(dtype));
    nn::batch_norm(arange(16, on(dtype)).reshape({2, 1, 8}), mean, variance, {}, {}, true, 0.25);
    CHECK_VALUES(mean, {0.75 + 0.25 * 7.5}, 1e-6);
    CHECK_VALUES(variance, {0.75 + 0.25 * 16 * 17 / 12}, 1e-6);
  }
  CHECK_ERROR(nn::batch_norm(zeros({1, 3}, on()), {}, {}, {}, {}, true), "more than one value");
  CHECK_VALUES(nn::rms_norm(full({4}, 3e38, on()), {4}), {1, 1, 1, 1}, 1e-6);
}

TEST_CASE("kernels give way to compositions for a second gradient") {
  manual_seed(5);
  const auto penalty_of = [](Tensor (*f)(const Tensors&)) {
    return [f](const Tensors& x) {
      const Tensor y = f(x);
      return grad({y}, {x[0]}, {y.detach().sin()}, {.create_graph = true})[0].square();
    };
  };
  const auto normal = [](const Tensors& x) { return nn::batch_norm(x[0], {}, {}, x[1], {}, true); };
  check_against_float64(penalty_of(normal), {randn({2, 3, 9}, on()), randn({3}, on())});
  const auto attend = [](const Tensors& x) { return nn::scaled_dot_product_attention(x[0], x[0], x[1], {}, 0, true); };
  check_against_float64(penalty_of(attend), {randn({2, 12, 4}, on()), randn({2, 12, 3}, on())});
}

TEST_CASE("pooling by a long window takes no memory for each tap") {
  const Tensor x = ones({2, 1, 2000}, on(float64));
  CHECK(extra_bytes([&] { CHECK_VALUES(nn::avg_pool1d(x, 500, 1).mean(), {1}, 1e-12); }) < 20 * x.numel() * 8);
  CHECK(extra_bytes([&] { CHECK_VALUES(nn::max_pool1d(x, 500, 1).mean(), {1}); }) < 20 * x.numel() * 8);
  CHECK_ERROR(nn::max_pool1d(x[{":", ":", ":2"}], 5, 2, 0, 1, true), "spans 5", "side of 2");
  CHECK_VALUES(nn::max_pool1d(make({{7.}}), 2, 1, 1, 2), {-INFINITY});
}

TEST_CASE("a side that keeps its size is not blended") {
  CHECK_VALUES(nn::interpolate(make({{{1., 5., 2.}}}), {}, {1.1}, "linear"), {1, 5, 2});
}

TEST_CASE("pooling one window at a time agrees with the compositions") {
  manual_seed(6);
  const Tensor ties = randint(0, 3, {2, 3, 5, 7, 11}, on());
  const Tensor flawed = randn({2, 3, 11, 7, 5}, on()).transpose(2, 4);
  flawed[{0, 1, 2, 3, "4:6"}] = NAN;
  flawed[{1, 0}] = -INFINITY;
  using Pooling = Tensor (*)(const Tensor&);
  const Pooling largest[] = {[](const Tensor& x) {
                               return nn::adaptive_max_pool3d(x, {2, 3, 4});
                             },
                             [](const Tensor& x) {
                               return nn::adaptive_max_pool2d(x[0], {9, 1});
                             },
                             [](const Tensor& x) {
                               return nn::max_pool2d(x[0], {2, 6}, {2, 4}, {1, 2}, 1, true);
                             }};
  const Pooling means[] = {[](const Tensor& x) {
                             return nn::adaptive_avg_pool3d(x, {2, 3, 4});
                           },
                           [](const Tensor& x) {
                             return nn::adaptive_avg_pool1d(x[{0, 1}], 13);
                           },
                           [](const Tensor& x) { return nn::avg_pool3d(x, 2); },
                           [](const Tensor& x) {
                             return nn::avg_pool2d(x[0], {3, 4}, {2, 3}, 1, true, true);
                           },
                           [](const Tensor& x) {
                             return nn::avg_pool2d(x[0], {3, 4}, {2, 3}, 1, true, false);
                           }};
  for (const Pooling pool : largest) {
    check_against_float64([&](const Tensors& x) { return pool(x[0]); }, {ties});
    CHECK_VALUES(pool(flawed), values(pool(flawed.to(float64))));
  }
  for (const Pooling pool : means) {
    for (const Tensor& x : {flawed, full_like(flawed, 3e38)}) CHECK_VALUES(pool(x), values(pool(x.to(float64))), 1e-7);
  }
}

TEST_CASE("max_pool1d: windows that lie side by side give the same with a gradient and without") {
  const Tensor x = tensor({{1.0, 3.0, -2.0, -5.0, 0.0, double{NAN}}});
  for (const Tensor& input : {x, x.clone().requires_grad_()}) {
    CHECK_VALUES(nn::max_pool1d(input, 2), {3, -2, NAN});
    CHECK_VALUES(nn::max_pool1d(input, 4), {3});
  }
}

TEST_CASE("pad: a tensor too large for the cache gets each of its borders") {
  const Tensor padded = nn::pad(zeros({1500, 1500}), {1, 2, 3, 0}, "constant", 1);
  CHECK_VALUES(padded.sum(), {1503 * 1503 - 1500 * 1500});
  CHECK_VALUES((padded[{"3:", "1:-2"}].sum()), {0});
}
