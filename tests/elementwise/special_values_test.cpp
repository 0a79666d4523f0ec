// Elementwise ops at the ends of their dtypes' range and precision. The expected values are the mathematical ones.
#include <cmath>

#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("the shortcuts for common powers keep the special cases of pow") {
  const Values bases = {0.0, -0.0, INFINITY, -INFINITY, NAN, 4, -4};
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    for (const double exponent : {0.0, 1.0, 2.0, 3.0, -1.0, -2.0, 0.5, -0.5}) {
      CAPTURE(dtype, exponent);
      Values expected;
      Values reciprocals;  // which tell the two zeros apart
      for (const double base : bases) {
        expected.push_back(std::pow(base, exponent));
        reciprocals.push_back(1 / expected.back());
      }
      const Tensor powers = pow(tensor(bases).to(dtype).to(device()), exponent);
      CHECK_VALUES(powers, expected);
      CHECK_VALUES(1 / powers, reciprocals);
    }
  }
}

TEST_CASE("an integer to a negative tensor power is truncated") {
  CHECK_VALUES(pow(make({2, 1, -1, -1, 0}), make({-1, -5, -3, -2, -1})), {0, 1, -1, 1, 0});
  CHECK_VALUES(pow(make({2, 3}, int8), make(257)), {0, 3});  // 3^257 is 3 modulo 256
}

TEST_CASE("a bound beyond the dtype never wraps") {
  const Tensor small = make({-128, 5, 127}, int8);
  CHECK_VALUES(clamp(small, make(-1000), make(1000)), {-128, 5, 127});
  CHECK_VALUES(clamp(small, -1000, 1000), {-128, 5, 127});
  CHECK_VALUES(minimum(small, make(256)), {-128, 5, 127});
  CHECK_VALUES(maximum(-129, small), {-128, 5, 127});
  CHECK_VALUES(clamp(make({0, 255}, uint8), -1, 256), {0, 255});
  CHECK_VALUES(clamp(make({-2.0, 65504.0}, float16), -1e9, 1e9), {-2, 65504});
  CHECK_VALUES(clamp(make({-2.0, 3.0}), -1e300, 1e300), {-2, 3});
  CHECK_ERROR(clamp(small, 1000, {}), "1000", "127");  // every element would have to be 1000
}

TEST_CASE("gradient rules in half types compute in float32 and round once") {
  using Function = Tensor (*)(const Tensor&);
  const std::pair<Function, double> cases[] = {{[](const Tensor& x) { return rsqrt(x) / 64; }, 0x1p-12},
                                               {[](const Tensor& x) { return pow(x, -2) / 1024; }, 0x1p-6},
                                               {[](const Tensor& x) { return 1 / x / 1024; }, 0x1p-10},
                                               {[](const Tensor& x) { return sqrt(x) * 1000; }, 3},
                                               {[](const Tensor& x) { return tanh(x) * 1000; }, 5},
                                               {[](const Tensor& x) { return sigmoid(x) * 1000; }, 10},
                                               {[](const Tensor& x) { return erf(x) * 8192; }, 4},
                                               {[](const Tensor& x) { return log1p(x) * 1000; }, 0x1p-12}};
  for (const auto& [function, at] : cases) {
    CAPTURE(at);
    const Values exact = values(slope(function, make({at}, float64)));
    CHECK_VALUES(slope(function, make({at}, float16)), exact, 0x1p-11);
    CHECK_VALUES(slope(function, make({at}, bfloat16)), exact, 0x1p-8);
  }
}

TEST_CASE("a saturated function keeps the digits of its slope") {
  CHECK_VALUES(slope([](const Tensor& x) { return sigmoid(x); }, make({30.0})), {std::exp(-30.0)}, 1e-5);
  CHECK_VALUES(slope([](const Tensor& x) { return tanh(x); }, make({15.0})), {4 * std::exp(-30.0)}, 1e-5);
}

TEST_CASE("a gradient in a half type is summed in float32") {
  const Tensor x = ones({2}, on(bfloat16)).requires_grad_();
  Tensor total = zeros({}, on());
  for (int use = 0; use < 512; ++use) total = total + x.sum().to(float32);
  CHECK_VALUES(grad(total, {x})[0], {512, 512});
  const Tensor rows = embedding(zeros({1024}, on(int64)), x.reshape({1, 2}));
  CHECK_VALUES(grad(rows.sum(), {x})[0], {1024, 1024});
}
