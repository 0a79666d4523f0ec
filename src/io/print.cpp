// Everything that print.h declares but the layout of a tensor.
#include "inlay/print.h"

#include <fmt/format.h>

#include <iostream>
#include <sstream>

#include "tensor/scope.h"

namespace inlay {

std::string to_string(const Shape& shape) { return core::printable(shape); }
std::string to_string(DType dtype) { return dtype_name(dtype); }
std::string to_string(Device device) { return device.name(); }
std::string to_string(const GradcheckResult& result) { return result ? "gradcheck passed" : result.message; }

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  constexpr int default_stream_precision = 6;
  PrintOptions options;
  if (out.precision() != default_stream_precision) options.precision = static_cast<int>(out.precision());
  return out << to_string(tensor, options);
}
std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }
std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }
std::ostream& operator<<(std::ostream& out, Device device) { return out << to_string(device); }
std::ostream& operator<<(std::ostream& out, const GradcheckResult& result) { return out << to_string(result); }

std::string detail::number_text(const Scalar& number, bool single_precision) {
  if (number.dtype() == bool_) return number.integer() != 0 ? "True" : "False";
  if (number.fits_int64()) return fmt::to_string(number.integer());
  if (number.dtype() == int64) return fmt::to_string(static_cast<uint64_t>(number.integer()));
  const auto shortest = [&](double x) {
    return single_precision ? fmt::to_string(static_cast<float>(x)) : fmt::to_string(x);
  };
  const std::string real = shortest(number.real());
  const std::string imag = shortest(number.imag());
  if (is_complex(number.dtype())) return fmt::format("({}{}{}j)", real, imag[0] == '-' ? "" : "+", imag);
  return real.find_first_not_of("-0123456789") == std::string::npos ? real + ".0" : real;
}

std::string detail::streamed_text(void (*write)(std::ostream&, const void*), const void* value) {
  std::ostringstream out;
  write(out, value);
  return out.str();
}

void detail::print_line(const std::string* items, size_t count) {
  // An item of several lines starts on a line of its own, or its rows would not align.
  std::string line;
  for (size_t i = 0; i < count; ++i) {
    const bool block = items[i].find("\n ") != std::string::npos;
    if (i > 0) line += block ? '\n' : ' ';
    line += items[i];
  }
  line += '\n';
  std::cout << line << std::flush;  // in one piece, so that lines from two threads do not mix
}

}  // namespace inlay
