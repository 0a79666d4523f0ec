// The ops on rows at the ends of their dtypes' range and precision, by kernel and by composition. The expected values
// are the mathematical ones.
#include <cmath>

#include "compositions.h"
#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("the gradient of cross_entropy does not depend on its rounded result") {
  const OnlyCompositions way(GENERATE(false, true));
  const auto loss = [](const Tensor& x) { return cross_entropy(x, make({1})); };
  for (const auto& [dtype, value] : {std::pair{float16, 2000.0}, {bfloat16, 40.0}, {float32, 1e8}, {float64, 1e20}}) {
    CAPTURE(dtype);
    const Tensor logits = full({1, 4}, value, on(dtype));
    CHECK_VALUES(slope(loss, logits), {0.25, -0.75, 0.25, 0.25});
    CHECK_VALUES(slope(
                     [](const Tensor& x) {
                       return log_softmax(x)[{0, 1}];
                     },
                     logits),
                 {-0.25, 0.75, -0.25, -0.25}, 1e-6);
  }
}

TEST_CASE("a nearly certain row keeps the digits of its loss and its gradient") {
  const OnlyCompositions way(GENERATE(false, true));
  const Tensor logits = make({{0.0, 30.0}});
  const double small = std::exp(-30.0);
  CHECK_VALUES(cross_entropy(logits, make({1})), {small}, 1e-5);
  CHECK_VALUES(slope([](const Tensor& x) { return cross_entropy(x, make({1})); }, logits), {small, -small}, 1e-5);
  CHECK_VALUES(log_softmax(logits), {-30, -small}, 1e-5);
  CHECK_VALUES(slope([](const Tensor& x) { return log_softmax(x)[{0, 1}]; }, logits), {-small, small}, 1e-5);
  CHECK_VALUES(slope([](const Tensor& x) { return softmax(x)[{0, 1}]; }, logits), {-small, small}, 1e-5);
}

TEST_CASE("a class of probability 0 adds no loss, whatever its logit") {
  const Tensor logits = make({{-INFINITY, 0.0, 0.0}});
  const auto loss = [](const Tensor& x) { return cross_entropy(x, make({{0.0, 0.25, 0.75}})); };
  CHECK_VALUES(loss(logits), {std::log(2.0)}, 1e-6);
  CHECK_VALUES(slope(loss, logits), {0, 0.25, -0.25}, 1e-6);
  CHECK_VALUES(cross_entropy(logits, make({{0.5, 0.25, 0.25}})), {INFINITY});
}

TEST_CASE("layer_norm is right for rows that are huge, tiny, constant or far from zero") {
  const OnlyCompositions way(GENERATE(false, true));
  // Each in one tensor, so that ordinary rows lie beside the others.
  const Tensor rows = make({{1e30, -1e30}, {3.0, 1.0}, {-3e38, 3e38}, {1e-30, -1e-30}, {0x1p24, 0x1p24 + 2}});
  for (const int64_t repeats : {1, 2, 384}) {
    CAPTURE(repeats);
    const Tensor x = rows.unsqueeze(1).expand({-1, repeats, 2}).flatten(1);
    CHECK_VALUES(layer_norm(x, {2 * repeats}, {}, {}, 0)[{":", "-2:"}], {1, -1, 1, -1, -1, 1, 1, -1, -1, 1}, 1e-5);
  }
  CHECK_VALUES(layer_norm(make({1e300, -1e300}, float64), {2}), {1, -1}, 1e-14);
  CHECK_VALUES(layer_norm(make({60000, -60000}, float16), {2}), {1, -1});
  for (const double value : {1.7e9, 3e38}) CHECK_VALUES(layer_norm(full({100}, value, on()), {100}), Values(100, 0));

  // The gradient at s * x is that at x, over s.
  const auto first = [](const Tensor& x) { return layer_norm(x, {3}, {}, {}, 0)[0]; };
  const Tensor x = make({1.0, 2.0, 4.0});
  CHECK_VALUES(slope(first, x * 0x1p100) * 0x1p100, values(slope(first, x.to(float64))), 1e-4);
}
