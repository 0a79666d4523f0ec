// The transcendental functions, over the whole range of float32 and float64, against long double.
#include <cmath>
#include <limits>
#include <random>

#include "kernels/functors.h"
#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

using Exact = long double;

// Every binade with both signs, the range where the functions bend, and the places where an algorithm changes.
template <class T>
std::vector<T> arguments() {
  using Limits = std::numeric_limits<T>;
  std::mt19937_64 generator(1);
  const auto uniform = [&](double low, double high) { return std::uniform_real_distribution(low, high)(generator); };
  std::vector<T> sizes = {
      0, 1, Limits::denorm_min(), Limits::min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN()};
  for (int exponent = Limits::min_exponent - Limits::digits; exponent < Limits::max_exponent - 1; ++exponent)
    sizes.push_back(static_cast<T>(std::ldexp(uniform(1, 2), exponent)));
  for (const double end : {1.0, 4.0, 40.0, 110.0, 750.0})
    for (int i = 0; i < 200; ++i) sizes.push_back(static_cast<T>(uniform(0, end)));
  for (int digits = 2; digits <= Limits::digits; ++digits)
    sizes.push_back(static_cast<T>(1 - std::ldexp(1.0, -digits)));
  for (double turns = 1; turns < 1e10; turns = std::ceil(turns * 1.2)) sizes.push_back(static_cast<T>(turns * M_PI_2));
  for (const Exact edge :
       {0.75L, 1.0L, std::sqrt(0.5L), std::log(Exact{Limits::max()}), -std::log(Exact{Limits::min()})})
    for (const T side : {T{0}, Limits::max()}) sizes.push_back(std::nextafter(static_cast<T>(edge), side));
  std::vector<T> all = sizes;
  for (const T size : sizes) all.push_back(-size);
  return all;
}

// In units of the last place of `scale`. A NaN or an infinity must match, and so must the sign of an exact zero.
template <class T>
Exact error_of_result(T got, Exact exact, Exact scale) {
  using Limits = std::numeric_limits<T>;
  const auto rounded = static_cast<T>(exact);
  if (std::isnan(rounded) || std::isnan(got)) return std::isnan(rounded) && std::isnan(got) ? 0 : INFINITY;
  if (std::isinf(rounded)) return got == rounded ? 0 : INFINITY;
  if (scale == 0 && std::signbit(got) != std::signbit(rounded)) return INFINITY;
  return std::fabs(got - exact) / std::max<Exact>(std::fabs(scale) * Limits::epsilon(), Limits::denorm_min());
}

struct Function {
  const char* name;
  Tensor (*ours)(const Tensor&);
  Exact (*exact)(Exact);
  double allowed;
  Exact (*scale)(Exact x, Exact tiny) = nullptr;  // the result itself, unless this is given
};

Exact logistic(Exact x) { return x < 0 ? std::exp(x) / (1 + std::exp(x)) : 1 / (1 + std::exp(-x)); }
Exact inverse_erf(Exact x) {
  if (x == 0 || !(std::fabs(x) < 1)) return std::fabs(x) > 1 ? NAN : x / (1 - x * x);
  const Exact size = std::fabs(x);
  Exact y = 0;  // from where Newton's method rises to the answer
  for (int step = 0; step < 60; ++step)
    y += (size < 0.5L ? size - std::erf(y) : std::erfc(y) - (1 - size)) * std::exp(y * y) / M_2_SQRTPIl;
  return std::copysign(y, x);
}
Exact normal_cdf(Exact x) { return std::erfc(-x * std::sqrt(0.5L)) / 2; }
Exact normal_density(Exact x) { return std::exp(-x * x / 2) / std::sqrt(2 * M_PIl); }
Exact tanh_slope(Exact x) { return std::sqrt(8 / M_PIl) * (1 + 3 * 0.044715L * x * x); }
Exact tanh_cdf(Exact x) { return logistic(std::sqrt(8 / M_PIl) * x * (1 + 0.044715L * x * x)); }
Exact times(Exact vanishing, Exact x) { return vanishing == 0 ? 0 : vanishing * x; }

// Rounding the argument of a tail's exponential costs as many digits as that has before the point, and the tail may
// underflow before its product with x would.
template <Exact (*cdf)(Exact)>
Exact gelu_scale(Exact x, Exact tiny) {
  const Exact tail = std::max(cdf(x), tiny);
  return std::min(std::fabs(x), 1 / tiny) * tail * (1 - std::log(tail)) + tiny;
}

Tensor gelu_slope(const Tensor& at, Approximate approximate) {
  const Tensor x = at.clone().requires_grad_();
  gelu(x, approximate).backward(ones_like(x));
  return x.grad();
}

// clang-format off
const Function functions[] = {
    {"exp", [](const Tensor& x) { return exp(x); }, [](Exact x) { return std::exp(x); }, 2},
    {"log", [](const Tensor& x) { return log(x); }, [](Exact x) { return std::log(x); }, 2},
    {"log1p", [](const Tensor& x) { return log1p(x); }, [](Exact x) { return std::log1p(x); }, 2},
    {"sin", [](const Tensor& x) { return sin(x); }, [](Exact x) { return std::sin(x); }, 2},
    {"cos", [](const Tensor& x) { return cos(x); }, [](Exact x) { return std::cos(x); }, 2},
    {"tanh", [](const Tensor& x) { return tanh(x); }, [](Exact x) { return std::tanh(x); }, 2},
    {"erf", [](const Tensor& x) { return erf(x); }, [](Exact x) { return std::erf(x); }, 2},
    {"erfinv", [](const Tensor& x) { return erfinv(x); }, inverse_erf, 3},
    {"sigmoid", [](const Tensor& x) { return sigmoid(x); }, logistic, 3},
    {"gelu", [](const Tensor& x) { return gelu(x); }, [](Exact x) { return times(normal_cdf(x), x); }, 4, gelu_scale<normal_cdf>},
    {"gelu by tanh", [](const Tensor& x) { return gelu(x, Approximate::tanh); }, [](Exact x) { return times(tanh_cdf(x), x); }, 4, gelu_scale<tanh_cdf>},
    {"gelu's slope", [](const Tensor& x) { return gelu_slope(x, Approximate::none); },
     [](Exact x) { return normal_cdf(x) + times(normal_density(x), x); }, 3, [](Exact, Exact) { return 1.0L; }},
    {"gelu's slope by tanh", [](const Tensor& x) { return gelu_slope(x, Approximate::tanh); },
     [](Exact x) { return tanh_cdf(x) + times(tanh_cdf(x) * tanh_cdf(-x), x * tanh_slope(x)); }, 3, [](Exact, Exact) { return 1.0L; }},
};
// clang-format on

template <class T>
void check_function(const Function& function) {
  const std::vector<T> given = arguments<T>();
  const std::vector<T> got = function.ours(tensor(given, {.device = device()})).template to_vector<T>();
  Exact worst = 0, where = 0;
  for (size_t i = 0; i < given.size(); ++i) {
    const Exact exact = function.exact(given[i]);
    const Exact scale = function.scale != nullptr ? function.scale(given[i], std::numeric_limits<T>::min()) : exact;
    if (const Exact error = error_of_result(got[i], exact, scale); !(error <= worst)) worst = error, where = given[i];
  }
  INFO(function.name << " of " << sizeof(T) << "-byte floats is worst at " << std::scientific << where);
  CHECK(worst <= function.allowed);
}

template <class T>
void check_remainders() {
  const std::vector<T> given = arguments<T>();
  const Tensor dividends = tensor(given, {.device = device()});
  for (const T divisor : {T{3}, T{-0.1F}, T{0}, T{INFINITY}, std::numeric_limits<T>::denorm_min(), T{1e30F}}) {
    const Tensor divisors = full_like(dividends, divisor);
    const std::vector<T> towards_zero = fmod(dividends, divisors).template to_vector<T>();
    const std::vector<T> as_python = remainder(dividends, divisors).template to_vector<T>();
    const std::vector<T> quotients = floor_divide(dividends, divisors).template to_vector<T>();
    const std::vector<T> neighbours = nextafter(dividends, divisors).template to_vector<T>();
    int wrong = 0;
    const auto note = [&](T got, T wanted) { wrong += error_of_result(got, wanted, wanted) != 0; };
    for (size_t i = 0; i < given.size(); ++i) {
      note(towards_zero[i], std::fmod(given[i], divisor));
      note(neighbours[i], std::nextafter(given[i], divisor));
      note(as_python[i], kernels::op::Remainder::apply(given[i], divisor));
      note(quotients[i], kernels::op::FloorDivide::apply(given[i], divisor));
    }
    CAPTURE(divisor);
    CHECK(wrong == 0);
  }
}

}  // namespace

TEST_CASE("remainders and neighbours of reals are exact") {
  check_remainders<float>();
  check_remainders<double>();
}

TEST_CASE("transcendental functions are right over the whole range") {
  for (const Function& function : functions) {
    check_function<float>(function);
    check_function<double>(function);
  }
}

TEST_CASE("lgamma of float32 keeps its digits near its zeros") {
  std::vector<float> given = arguments<float>();
  for (const float zero : {1.0F, 2.0F})
    given.insert(given.end(), {zero, std::nextafter(zero, 0.0F), std::nextafter(zero, 3.0F)});
  std::erase_if(given, [](float x) { return x < 0; });
  const std::vector<float> got = lgamma(tensor(given, {.device = device()})).to_vector<float>();
  Exact worst = 0;
  for (size_t i = 0; i < given.size(); ++i) {
    const Exact exact = std::lgamma(Exact{given[i]});
    worst = std::max(worst, error_of_result(got[i], exact, exact));
  }
  CHECK(worst <= (device() == "cpu" ? 1 : 6));
}

TEST_CASE("float64 powers that a double can hold are exact") {
  const Tensor bases = arange(-12, 13, on(int64)).unsqueeze(1);
  const Tensor exponents = arange(15, on(int64));
  const Tensor powers = pow(bases.to(float64), exponents.to(float64));
  CHECK(allclose(powers, pow(bases, exponents).to(float64), {.rtol = device() == "cpu" ? 0 : 1e-15, .atol = 0}));
}

TEST_CASE("an element's place in a tensor does not change its result") {
  const Tensor x = linspace(-7.3, 9.1, 37, on());
  for (const Function& function : functions) {
    INFO(function.name);
    const Tensor given = function.exact == inverse_erf ? x / 9.101 : abs(x);
    const Tensor whole = function.ours(given);
    for (int64_t i = 0; i < x.size(0); i += 3) CHECK(equal(function.ours(given[i]), whole[i]));
    CHECK(equal(function.ours(given["::-1"]), whole["::-1"]));
  }
}

TEST_CASE("float32 powers are right for every kind of base and exponent") {
  std::vector<float> numbers = {NAN};
  for (const float size :
       {0.0F, 1e-42F, 1e-3F, 0.5F, 0.999999F, 1.0F, 1.7F, 2.0F, 3.0F, 37.0F, 16777215.0F, 3e38F, INFINITY})
    numbers.insert(numbers.end(), {size, -size});
  const Tensor row = tensor(numbers, {.device = device()});
  const std::vector<float> got = pow(row.unsqueeze(1), row).to_vector<float>();
  for (size_t i = 0; i < got.size(); ++i) {
    const Exact base = numbers[i / numbers.size()], exponent = numbers[i % numbers.size()];
    INFO(base << " to the " << exponent);
    CHECK(error_of_result(got[i], std::pow(base, exponent), std::pow(base, exponent)) <= (device() == "cpu" ? 1 : 4));
  }
}
