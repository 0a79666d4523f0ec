// The ways to call an op that the table gives it.
#include <inlay/all.h>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

// A program's own function, which has the name of an op.
int median(const Tensor& /*x*/) { return 7; }

struct Wrapper {
  operator Tensor() const { return held; }
  Tensor held;
};

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define COMPILES(...)                 \
  [](const auto& x) {                 \
    return requires { __VA_ARGS__; }; \
  }(Tensor())

}  // namespace

TEST_CASE("an op is a function and a method") {
  const Tensor x = make({{0.5, 2.0}, {4.0, 1.0}});
  CHECK_VALUES(sum(x, 0), {4.5, 3});
  CHECK_VALUES(sort(x).values, {0.5, 2, 1, 4});
  CHECK_VALUES(masked_fill(x, x > 1, 0), {0.5, 0, 0, 1});
  CHECK_VALUES(t(x), {0.5, 4, 2, 1});
  CHECK_VALUES(x.where(x > 1, 0), {0, 2, 4, 0});
  CHECK_VALUES(polygamma(1, x), values(x.polygamma(1)));
  CHECK_VALUES(max(x, x.t()), {0.5, 4, 4, 1});
  CHECK_VALUES(min(x, x.t()), {0.5, 2, 2, 1});
  CHECK_VALUES(remainder(7, x), {0, 1, 3, 0});
  CHECK_VALUES(x.gelu("tanh"), values(gelu(x, Approximate::tanh)));
  CHECK_VALUES(sum(Wrapper{x}), {7.5});
  CHECK(median(x) == 7);
  CHECK(tan(0.5) == std::tan(0.5));
  CHECK(gradcheck(inlay::round, {x + 0.1}));
}

TEST_CASE("options are given by position or by name") {
  const Tensor x = make({{1.0, 3.0, 2.0}});
  CHECK(x.sum(1, {.keepdim = true}).shape() == Shape{1, 1});
  CHECK(sum(x, {.keepdim = true}).shape() == Shape{1, 1});
  CHECK(x.sum(1, true).shape() == Shape{1, 1});
  CHECK(x.sum({}).dim() == 0);
  CHECK(x.sum({0, 1}).dim() == 0);
  CHECK_VALUES(x.var({.correction = 0}), {2.0 / 3}, 1e-6);
  CHECK_VALUES(x.sort({.descending = true}).values, {3, 2, 1});
  CHECK_VALUES(x.topk(1, -1, {.sorted = false}).values, {3});
  CHECK_VALUES(x.topk(1, -1, {}).values, {3});
  CHECK_VALUES(x.clamp({.max = 2}), {1, 2, 2});
  CHECK_VALUES(x.clone().clamp_({.min = 2}), {2, 3, 2});
  CHECK_VALUES(nn::mse_loss(x, x + 1, {.reduction = "sum"}), {3});
  CHECK_VALUES(nn::mse_loss(x, x + 1, LossReduction::sum), {3});
  CHECK_ERROR(cross_entropy(x, make({0}), {.reduction = "total"}), "total");
  CHECK_ERROR(gelu(x, "fast"), "fast");

  const Tensor image = ones({1, 1, 8, 8}, on()), filter = ones({1, 1, 3, 3}, on());
  CHECK(nn::conv2d(image, filter, {}, {.padding = 2}).shape() == Shape{1, 1, 10, 10});
  CHECK(nn::conv2d(image, filter, {.stride = 2, .padding = 1}).shape() == Shape{1, 1, 4, 4});
  CHECK(nn::conv2d(image, filter, {}, {1, 2}).shape() == Shape{1, 1, 6, 3});
  CHECK(nn::max_pool2d(image, 3, {.padding = 1}).shape() == Shape{1, 1, 3, 3});
}

TEST_CASE("an argument in the wrong place does not compile") {
  CHECK(COMPILES(x.sort(0, true)));
  CHECK_FALSE(COMPILES(x.sort(true)));
  CHECK_FALSE(COMPILES(x.cumsum(0.5)));
  CHECK_FALSE(COMPILES(x.sum(0, 1)));
  CHECK_FALSE(COMPILES(x.var(0, true)));
  CHECK_FALSE(COMPILES(x.softmax({.keepdim = true})));
}

TEST_CASE("the short spellings") {
  CHECK(zeros({3}, float64).dtype() == float64);
  CHECK(zeros({3}, {}).dtype() == float32);
  CHECK(tensor({1, 2}, int8).dtype() == int8);
  CHECK(tensor(std::vector{1.5}, float16).dtype() == float16);
  const auto [rows, columns] = meshgrid(make({0, 1}), make({5, 6, 7}));
  CHECK_VALUES(rows, {0, 0, 0, 1, 1, 1});
  CHECK_VALUES(columns, {5, 6, 7, 5, 6, 7});
  CHECK(meshgrid(rows[0], rows[0], make({1}), "xy")[2].shape() == Shape{3, 3, 1});
  const char* every_other = "::2";
  CHECK_VALUES(columns[0][every_other], {5, 7});
  const Tensor x = leaf(3.0);
  CHECK(grad(x * x, x).item() == 6);
}

TEST_CASE("a method of a temporary fuses as its function does") {
  const Tensor t = randn({1 << 21}, on());
  CHECK(extra_bytes([&] { t[(t - 1).abs() < 1] = 0; }) < 1 << 20);
  CHECK(extra_bytes([&] { t[nn::silu(t.sin()) > 9] = 0; }) < 1 << 20);
}

TEST_CASE("a zero that the mask leaves out is no divisor") {
  const Tensor divisors = arange(1 << 20, on(int64)) % 2 * 3, terms = full_like(divisors, 7);
  const Tensor mask = divisors != 0;
  CHECK((terms[mask] % divisors[mask]).sum().item() == 1 << 19);
  CHECK(terms[mask].div(divisors[mask], "trunc").sum().item() == 1 << 20);
}
