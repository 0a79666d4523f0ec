// Infinities, NaNs and signed zeros, held to the C library, whose rules the Array API standard repeats.
#include <cmath>
#include <limits>
#include <numbers>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

using Z = std::complex<double>;

// Floats hold each exactly.
const Values special_parts = [] {
  Values all = {NAN};
  for (const double size : {0.0, 0x1p-40, 0.5, 1.0, 2.0, 3.0, 50.0, 0x1p29, 0x1p100, HUGE_VAL})
    all.insert(all.end(), {size, -size});
  return all;
}();

// Each special number with each other, as two vectors.
std::pair<Tensor, Tensor> special_pairs(DType dtype) {
  const Tensor parts = tensor(special_parts).to(dtype).to(device());
  return {parts.repeat_interleave(parts.numel()), parts.repeat({parts.numel()})};
}

bool agrees(double found, double exact, DType dtype, bool in_sign = true) {
  const bool is_single = dtype == float32;
  const double expected = is_single ? static_cast<float>(exact) : exact;
  if (std::isnan(expected)) return std::isnan(found);
  if (in_sign && std::signbit(found) != std::signbit(expected)) return false;
  if (!std::isfinite(expected)) return std::abs(found) == HUGE_VAL;
  const double least = is_single ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  return std::abs(std::abs(found) - std::abs(expected)) <= (is_single ? 1e-6 : 4e-15) * std::abs(expected) + least;
}

Values parts_of(const Tensor& z) { return values(stack({real(z), imag(z)}, -1)); }

struct ComplexCase {
  const char* name;
  Tensor (*run)(const Tensor& z);
  Z (*expected)(const Z& z);
};

#define COMPLEX_CASE(op)                                                                  \
  ComplexCase {                                                                           \
#op, [](const Tensor& z) { return z.op(); }, [](const Z& z) { return Z(std::op(z)); } \
  }

}  // namespace

TEST_CASE("complex functions have the values of C at the ends of the range and on their cuts") {
  const ComplexCase cases[] = {COMPLEX_CASE(exp),  COMPLEX_CASE(log),   COMPLEX_CASE(log10), COMPLEX_CASE(sqrt),
                               COMPLEX_CASE(sin),  COMPLEX_CASE(cos),   COMPLEX_CASE(tan),   COMPLEX_CASE(sinh),
                               COMPLEX_CASE(cosh), COMPLEX_CASE(tanh),  COMPLEX_CASE(asin),  COMPLEX_CASE(acos),
                               COMPLEX_CASE(atan), COMPLEX_CASE(asinh), COMPLEX_CASE(acosh), COMPLEX_CASE(atanh)};
  for (const DType dtype : {float32, float64}) {
    const auto [re, im] = special_pairs(dtype);
    const Values given = parts_of(make_complex(re, im));
    for (const ComplexCase& op : cases) {
      const std::string name = op.name;
      const Values found = parts_of(op.run(make_complex(re, im)));
      for (size_t k = 0; k < given.size(); k += 2) {
        const Z z(given[k], given[k + 1]);
        const Z expected = op.expected(z);
        // C leaves signs open beside a NaN, and where the angle is infinite. The next test has some that it settles.
        const bool is_finite = std::isfinite(z.real()) && std::isfinite(z.imag());
        const bool has_nan =
            std::isnan(z.real()) || std::isnan(z.imag()) || std::isnan(expected.real()) || std::isnan(expected.imag());
        const bool is_open = name == "tan" || name == "tanh" || (name == "exp" && std::isinf(z.imag()));
        const bool in_sign = !has_nan && (is_finite || !is_open);
        // Older C libraries give two NaNs for these.
        if (name == "tanh" && z.real() == 0 && !is_finite) continue;
        if (name == "tan" && z.imag() == 0 && !is_finite) continue;
        if (name == "acosh" && z.real() == 0 && has_nan) continue;
        CAPTURE(dtype, name, z, expected, found[k], found[k + 1]);
        CHECK(agrees(found[k], expected.real(), dtype, in_sign));
        CHECK(agrees(found[k + 1], expected.imag(), dtype, in_sign));
      }
    }
  }
}

TEST_CASE("complex special values that the C library lacks, or leaves open") {
  constexpr double inf = HUGE_VAL;
  constexpr double nan = NAN;
  constexpr double pi = std::numbers::pi;
  struct Row {
    Tensor (*run)(const Tensor& z);
    Z given;
    Z expected;
  };
#define OF(op) [](const Tensor& z) { return z.op(); }
  const Row rows[] = {
      {OF(expm1), {-0.0, 0}, {0, 0}},
      {OF(expm1), {1e-20, -1e-30}, {1e-20, -1e-30}},
      {OF(expm1), {inf, 0}, {inf, 0}},
      {OF(expm1), {inf, 2}, {-inf, inf}},
      {OF(expm1), {-inf, 4}, {-1, -0.0}},
      {OF(expm1), {-inf, inf}, {-1, 0}},
      {OF(expm1), {-inf, nan}, {-1, 0}},
      {OF(expm1), {inf, nan}, {inf, nan}},
      {OF(expm1), {nan, 0}, {nan, 0}},
      {OF(expm1), {0.5, inf}, {nan, nan}},
      {OF(log1p), {-1, 0}, {-inf, 0}},
      {OF(log1p), {-inf, 1}, {inf, pi}},
      {OF(log1p), {nan, inf}, {inf, nan}},
      {OF(log2), {-0.0, 0}, {-inf, pi * std::numbers::log2e}},
      {OF(tanh), {inf, 2}, {1, 0}},
      {OF(tanh), {0, inf}, {0, nan}},
      {OF(tanh), {-0.0, nan}, {-0.0, nan}},
      {OF(tanh), {nan, 0}, {nan, 0}},
      {OF(sinh), {nan, 0}, {nan, 0}},
      {OF(cosh), {inf, nan}, {inf, nan}},
      {OF(cosh), {710.6, 1}, {1.0996783268346717e308, 1.712647520847896e308}},
      {OF(acos), {0, nan}, {pi / 2, nan}},
      {OF(acos), {nan, inf}, {nan, -inf}},
      {OF(acosh), {0, nan}, {nan, pi / 2}},
      {OF(acosh), {-inf, nan}, {inf, nan}},
      {OF(asinh), {nan, 0}, {nan, 0}},
      {OF(atanh), {0, nan}, {0, nan}},
      {OF(atanh), {inf, nan}, {0, nan}},
      {OF(atanh), {nan, inf}, {0, pi / 2}},
      {OF(round), {2.5, -0.25}, {2, -0.0}},
      {OF(round), {-inf, nan}, {-inf, nan}},
      {OF(sign), {-0.0, 0}, {0, 0}},
      {OF(sign), {3 * 0x1p-1074, -4 * 0x1p-1074}, {0.6, -0.8}},
      {OF(sign), {-1.2e308, 1.6e308}, {-0.6, 0.8}},
      {OF(sign), {-inf, 7}, {-1, 0}},
      {OF(sign), {inf, nan}, {nan, nan}},
      {OF(sign), {nan, 0}, {nan, nan}},
  };
#undef OF
  for (const auto& [run, given, expected] : rows) {
    const Values found = parts_of(run(make(given, complex128)));
    CAPTURE(given, expected, found[0], found[1]);
    CHECK(agrees(found[0], expected.real(), float64));
    CHECK(agrees(found[1], expected.imag(), float64));
  }
}

TEST_CASE("real functions of two numbers have the special values of C, and of Python's %") {
  struct Row {
    const char* name;
    Tensor (*run)(const Operand& a, const Operand& b);
    double (*expected)(double a, double b);
  };
#define BOTH(op, formula)                                                                                            \
  Row {                                                                                                              \
#op, [](const Operand& a, const Operand& b) { return inlay::op(a, b); },                                         \
                                                                          [](double a, double b) { return formula; } \
  }
  const Row rows[] = {BOTH(pow, std::pow(a, b)),
                      BOTH(atan2, std::atan2(a, b)),
                      BOTH(hypot, std::hypot(a, b)),
                      BOTH(copysign, std::copysign(a, b)),
                      BOTH(fmod, std::fmod(a, b)),
                      BOTH(remainder, std::fmod(a, b) != 0 && (a < 0) != (b < 0) ? std::fmod(a, b) + b
                                                                                 : std::copysign(std::fmod(a, b), b)),
                      BOTH(nextafter, a == b ? b : std::nextafter(a, b))};
#undef BOTH
  for (const DType dtype : {float32, float64}) {
    const auto [left, right] = special_pairs(dtype);
    const Values a = values(left);
    const Values b = values(right);
    for (const Row& row : rows) {
      const Values found = values(row.run(left, right));
      for (size_t k = 0; k < found.size(); ++k) {
        if (row.name == std::string("nextafter") && std::isinf(a[k]) && dtype == float32) continue;
        CAPTURE(dtype, row.name, a[k], b[k], found[k]);
        CHECK(agrees(found[k], row.expected(a[k], b[k]), dtype));
      }
    }
    const Tensor has_nan = isnan(left) | isnan(right);
    for (const Tensor& result : {maximum(left, right), minimum(left, right), logaddexp(left, right),
                                 clamp(left, right, {}), clamp(left, {}, right)})
      CHECK(equal(isnan(result), has_nan));
    CHECK(equal(logaddexp(left, right) == HUGE_VAL, maximum(left, right) == HUGE_VAL));
  }
}

TEST_CASE("real functions of one number have the special values of C") {
  struct Row {
    const char* name;
    Tensor (*run)(const Tensor& x);
    double (*expected)(double x);
  };
#define SAME(op)                                                                     \
  Row {                                                                              \
#op, [](const Tensor& x) { return x.op(); }, [](double x) { return std::op(x); } \
  }
  const Row rows[] = {SAME(abs),   SAME(acos), SAME(acosh), SAME(asin), SAME(asinh), SAME(atan),
                      SAME(atanh), SAME(ceil), SAME(cos),   SAME(cosh), SAME(exp),   SAME(expm1),
                      SAME(floor), SAME(log),  SAME(log1p), SAME(log2), SAME(log10), SAME(round),
                      SAME(sin),   SAME(sinh), SAME(sqrt),  SAME(tan),  SAME(tanh),  SAME(trunc)};
#undef SAME
  const Values given = {0.0, -0.0, 1, -1, 2, -2, -0.25, HUGE_VAL, -HUGE_VAL, NAN};
  for (const DType dtype : {float32, float64}) {
    for (const Row& row : rows) {
      const Values found = values(row.run(tensor(given).to(dtype).to(device())));
      for (size_t k = 0; k < found.size(); ++k) {
        CAPTURE(dtype, row.name, given[k], found[k]);
        CHECK(agrees(found[k], row.expected(given[k]), dtype));
      }
    }
  }
}

TEST_CASE("the sign of NaN is NaN, and a NaN that is masked out still gives no gradient") {
  for (const DType dtype : {float16, float32, float64}) {
    const Tensor x = make({NAN, -2.0, -0.0, 3.0}, dtype);
    CHECK_VALUES(sign(x), {NAN, -1, 0, 1});
    CHECK_VALUES(sign(x.repeat({2000}) * 2)["-4:"], {NAN, -1, 0, 1});
    CHECK_VALUES(slope([](const Tensor& t) { return abs(t); }, x), {NAN, -1, 0, 1});
    CHECK_VALUES(slope([](const Tensor& t) { return nansum(abs(t) + copysign(t, 1)); }, x), {0, -2, 0, 2});
  }
  CHECK_VALUES(abs(slope([](const Tensor& z) { return imag(sign(z)); }, make({0, 2}, complex128))), {0, 0.5});
}

TEST_CASE("complex numbers from their coordinates, and back") {
  const Tensor z = make_complex(make({-0.0, HUGE_VAL, -1.0}), make({HUGE_VAL, -0.0, -0.0}));
  CHECK(z.dtype() == complex64);
  CHECK_VALUES(real(z), {0, HUGE_VAL, -1});
  CHECK_VALUES(signbit(stack({real(z), imag(z)})), {1, 0, 1, 0, 1, 1});
  CHECK_VALUES(angle(z), {std::numbers::pi / 2, 0, -std::numbers::pi}, 1e-7);
  CHECK_VALUES(angle(make({-0.0, -1.0, NAN})), {0, std::numbers::pi, NAN}, 1e-7);
  CHECK(make_complex(make({{1}, {2}}), make({1, 2, 3}, float64)).shape() == Shape{2, 3});
  CHECK(polar(1, make({0}, float64)).dtype() == complex128);
  CHECK_ERROR(make_complex(z, 1), "complex64");
}

TEST_CASE("complex numbers in sets, ranges and rounding") {
  const Tensor z = make({Z(2, 1), Z(NAN, 1), Z(1, 5), Z(2, -1), Z(0, NAN), Z(2, 1), Z(1, -1)});
  const auto [distinct, inverse, counts] = z.unique();
  CHECK(parts_of(distinct[":4"]) == Values{1, -1, 1, 5, 2, -1, 2, 1});
  CHECK_VALUES(inverse, {3, 4, 1, 2, 4, 3, 0});
  CHECK_VALUES(counts, {1, 1, 1, 2, 2});
  CHECK(parts_of(stack({z["2:4"], z["5:"], z["2:4"]}).unique(0).values) == Values{1, 5, 2, -1, 2, 1, 1, -1});
  CHECK_VALUES(isin(z, z[":4"]), {1, 0, 1, 1, 0, 1, 0});
  CHECK_VALUES(isin(make({1, 2}), make({Z(2, 0), Z(1, 1)}), true), {1, 0});
  CHECK_VALUES(isin(Z(1, 5), z), {1});
  CHECK_VALUES(isin(z[":2"], z[":0"]), {0, 0});

  CHECK(parts_of(linspace(1, Z(3, -4), 3, {.device = device()})) == Values{1, 0, 2, -2, 3, -4});
  CHECK(linspace(Z(0, 1), 1, 2, on(complex128)).dtype() == complex128);
  CHECK_ERROR(linspace(0, Z(0, 1), 2, on(float32)), "imaginary");
  CHECK(parts_of(round(make({Z(14, -26)}), -1)) == Values{10, -30});
}
