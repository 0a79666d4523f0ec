#include "tensor/constant.h"

#include <cmath>
#include <string>

#include "tensor/dtypes.h"
#include "tensor/scope.h"

namespace inlay::core {
namespace {

bool fits_integer(const Scalar& number, DType dtype) {
  const auto [low, high] = range_of(dtype);
  if (number.fits_int64()) return number.integer() >= low && number.integer() <= high;
  const double whole = std::trunc(number.real());
  if (dtype == DType::uint64) return number.dtype() == int64 || (whole >= 0 && whole < 0x1p64);
  return whole >= static_cast<double>(low) && whole < static_cast<double>(high) + 1;
}

std::string limits(DType dtype) {
  if (dtype == DType::uint64) return fmt::format("0 to {}", UINT64_MAX);
  if (dtype == DType::float8_e4m3fn) return "-448 to 448";
  if (dtype == DType::float8_e5m2) return "-57344 to 57344";
  if (is_integer(dtype)) return fmt::format("{} to {}", range_of(dtype).low, range_of(dtype).high);
  if (dtype == float16) return "-65504 to 65504";
  return dtype == bfloat16 ? "-3.39e+38 to 3.39e+38" : "-3.403e+38 to 3.403e+38";
}

std::string shown(const Scalar& number) {
  if (number.fits_int64()) return fmt::format("{}", number.integer());
  if (number.dtype() == int64) return fmt::format("{}", static_cast<uint64_t>(number.integer()));
  if (number.imag() == 0) return fmt::format("{}", number.real());
  return fmt::format("{}{:+}i", number.real(), number.imag());
}

}  // namespace

bool Constant::try_store(const Scalar& number, DType as) {
  using Wide = kernels::Complex<double>;
  constexpr double always_fits = 448;  // in any floating dtype
  const bool is_small = std::abs(number.real()) + std::abs(number.imag()) <= always_fits;
  if (as == float32 && is_small && number.imag() == 0) {  // the usual case, in a few instructions
    dtype = as;
    kernels::store_as(bytes, float32, number.real());
    return true;
  }
  if (number.imag() != 0 && !is_complex(as) && as != bool_) return false;
  if (is_integer(as) && !fits_integer(number, as)) return false;
  dtype = as;
  const bool is_large_unsigned = as == DType::uint64 && number.dtype() == int64;  // its bits are in integer()
  if (number.fits_int64() || is_large_unsigned) {
    kernels::store_as(bytes, as, number.integer());
  } else {
    kernels::store_as(bytes, as, Wide{number.real(), number.imag()});
  }
  if (is_small) return true;
  const auto stored = kernels::load_as<Wide>(bytes, as);
  const auto overflowed = [](double given, double kept) {
    return std::isinf(kept) ? !std::isinf(given) : std::isnan(kept) && !std::isnan(given);
  };
  return !overflowed(number.real(), stored.re) && !overflowed(number.imag(), stored.im);
}

void fail_to_fit(const Scalar& number, DType dtype) {
  if (number.imag() != 0 && !is_complex(dtype))
    fail<DTypeError>("{} does not fit {}, which has no imaginary part", shown(number), dtype);
  fail("{} does not fit {}, whose range is {}", shown(number), dtype, limits(dtype));
}

}  // namespace inlay::core
