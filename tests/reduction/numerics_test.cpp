// Reductions at the ends of their dtypes' range and precision. The expected values are the mathematical ones.
#include <cmath>

#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("a sum or a mean that fits does not overflow on the way") {
  for (const auto& [dtype, large] :
       {std::pair{float16, 60000.0}, {bfloat16, 0x1.8p127}, {float32, 0x1.8p127}, {float64, 0x1.8p1023}}) {
    for (const int64_t count : {3, 100, 5000}) {
      CAPTURE(dtype, count);
      const Tensor x = full({count, 2}, large, on(dtype));
      CHECK_VALUES(x.mean(), {large}, 1e-13);
      CHECK_VALUES(x.mean(0), {large, large}, 1e-13);
      CHECK_VALUES(cat({x, -x, x[":1"]}).sum(0), {large, large});
      CHECK_VALUES(x.sum(), {INFINITY});
    }
  }
  CHECK_VALUES(imag(full({3}, std::complex(1.0, 0x1.8p127), on(complex64)).mean()), {0x1.8p127});
  CHECK_VALUES(make({{1.0, INFINITY}, {-INFINITY, INFINITY}, {NAN, 1.0}}).mean(1), {INFINITY, NAN, NAN});
  CHECK_VALUES(make({1.0, INFINITY, 1.0}).cumsum(0), {1, INFINITY, INFINITY});
}

TEST_CASE("a variance that fits does not overflow, and one of equal values is 0") {
  CHECK_VALUES(make({1e19, -1e19, 1e19, -1e19, 1e19, -1e19}).var(), {1.2e38}, 1e-6);
  CHECK_VALUES(make({1e154, -1e154, 1e154, -1e154}, float64).var(), {1e308 / 3 * 4}, 1e-14);
  CHECK_VALUES(make({200, -200, 200, -200}, float16).var({}, {.correction = 0}), {40000});
  for (const double value : {1.7e9, 0.1, -3e38, 1e-30}) {
    for (const int64_t count : {3, 100, 4097}) {
      CAPTURE(value, count);
      const Tensor x = full({count}, value, on());
      CHECK_VALUES(x.var(), {0});
      CHECK_VALUES(slope([](const Tensor& t) { return t.var(); }, x), Values(count, 0));
    }
  }
  // The mean, 2^24 + 1, is not a float32.
  CHECK_VALUES(make({0x1p24, 0x1p24 + 2}).var(), {2});
}

TEST_CASE("the gradient of logsumexp does not depend on its rounded result") {
  const auto logsumexp = [](const Tensor& x) { return x.logsumexp(); };
  for (const auto& [dtype, value] : {std::pair{float16, 2000.0}, {bfloat16, 40.0}, {float32, 1e8}, {float64, 1e20}}) {
    CAPTURE(dtype);
    CHECK_VALUES(slope(logsumexp, full({4}, value, on(dtype))), Values(4, 0.25));
  }
  CHECK_VALUES(slope(logsumexp, make({0.0, -INFINITY})), {1, 0});
}

TEST_CASE("DetectAnomaly judges a composed op by its result") {
  const Tensor x = make({3e38, -3e38});
  const DetectAnomaly guard;
  CHECK_VALUES(x.logsumexp(), {3e38}, 1e-6);
  CHECK_VALUES(softmax(x), {1, 0});
  CHECK_VALUES(layer_norm(x, {2}), {1, -1}, 1e-6);
  CHECK_ERROR(x.var(), "var", "infinity");
}

TEST_CASE("the correction of a variance may be a fraction") {
  const Tensor x = make({1.0, 2.0, 6.0}, float64);
  CHECK_VALUES(x.var({}, {.correction = 0.5}), {5.6}, 1e-15);
  CHECK_VALUES(x.std(0, {.correction = 2.125}), {4}, 1e-15);
  CHECK_VALUES(slope([](const Tensor& t) { return t.var(0, {.correction = 2.5}); }, x), {-8, -4, 12}, 1e-15);
  const int64_t whole = x.dim();  // in braces, this would narrow to a double
  CHECK_VALUES(x.var(0, {whole, false}), {7}, 1e-15);
  CHECK_ERROR(x.var(0, {.correction = NAN}), "correction");
}

TEST_CASE("reductions down the columns of a wide matrix, and along rows with a NaN at any place") {
  manual_seed(7);
  const Tensor x = randint(-99, 99, {11, 1600}, on());
  x[{9, 1599}] = NAN;
  x[{2, 3}] = NAN;
  const Tensor turned = x.t().contiguous();
  CHECK_VALUES(x.sum(0), values(turned.sum(1)));
  CHECK_VALUES(x.amin(0), values(turned.amin(1)));
  CHECK_VALUES((x > 0).clone().sum(0), values((turned > 0).sum(1)));

  const Tensor rows = -1 - eye(70, on());
  CHECK_VALUES(rows.amin(1), Values(70, -2));
  CHECK_VALUES((-rows).clone().amax(1), Values(70, 2));
  CHECK_VALUES(rows.masked_fill(rows == -2, NAN).clone().amax(1), Values(70, NAN));
}
