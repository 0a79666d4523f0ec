#include "tensor/constant.h"

#include <cmath>
#include <string>

#include "kernels/number.h"
#include "tensor/scope.h"

namespace inlay::core {
namespace {

struct Range {
  int64_t low, high;
};

Range integer_range(DType dtype) {
  if (dtype == uint8) return {0, UINT8_MAX};
  const int64_t high = INT64_MAX >> (64 - (dtype == DType::int4 ? 4 : 8 * element_size(dtype)));
  return {-high - 1, high};
}

bool fits_integer(const Scalar& number, DType dtype) {
  const auto [low, high] = integer_range(dtype);
  if (number.fits_int64()) return number.integer() >= low && number.integer() <= high;
  const double whole = std::trunc(number.real());
  return whole >= static_cast<double>(low) && whole < static_cast<double>(high) + 1;
}

std::string limits(DType dtype) {
  if (is_integer(dtype)) return fmt::format("{} to {}", integer_range(dtype).low, integer_range(dtype).high);
  return dtype == float16 ? "-65504 to 65504" : dtype == bfloat16 ? "-3.39e+38 to 3.39e+38" : "-3.403e+38 to 3.403e+38";
}

}  // namespace

bool Constant::try_store(const Scalar& number, DType as) {
  using Wide = kernels::Complex<double>;
  if (number.imag() != 0 && !is_complex(as) && as != bool_) return false;
  if (is_integer(as) && !fits_integer(number, as)) return false;
  dtype = as;
  if (number.fits_int64()) {
    kernels::store_as(bytes, as, number.integer());
  } else {
    kernels::store_as(bytes, as, Wide{number.real(), number.imag()});
  }
  constexpr double always_fits = 65504;
  if (std::abs(number.real()) + std::abs(number.imag()) <= always_fits) return true;
  const auto stored = kernels::load_as<Wide>(bytes, as);
  return (!std::isinf(stored.re) || std::isinf(number.real())) && (!std::isinf(stored.im) || std::isinf(number.imag()));
}

void fail_to_fit(const Scalar& number, DType dtype) {
  const std::string shown = number.fits_int64()  ? fmt::format("{}", number.integer())
                            : number.imag() == 0 ? fmt::format("{}", number.real())
                                                 : fmt::format("{}{:+}i", number.real(), number.imag());
  if (number.imag() != 0 && !is_complex(dtype)) fail("{} does not fit {}, which has no imaginary part", shown, dtype);
  fail("{} does not fit {}, whose range is {}", shown, dtype, limits(dtype));
}

}  // namespace inlay::core
