// Teaches nanobind the types that the op table names.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "conversions.h"

namespace inlay::python {

// A double that no tensor can lose its gradient to.
struct Real {
  operator double() const { return value; }
  double value;
};

// A bool that may be given as 0 or 1, or as one of NumPy's.
struct Flag {
  operator bool() const { return value; }
  bool value;
};

// The axes of a reduction. C++ reads an empty list as every axis, but () names none. Then the op is to reduce a new
// last axis, of size 1.
struct ReducedAxes {
  Axes axes;
  bool are_none;
};

// The axes of a Fourier transform, where C++ would read () as every axis too.
struct SomeAxes : Axes {};

inline bool is_anything(nb::handle /*object*/) { return true; }
inline bool is_no_device(nb::handle object) { return !is_device(object); }
inline bool is_array_or_none(nb::handle object) { return is_array_like(object) || object.is_none(); }
inline bool is_one_number(nb::handle object) {
  return is_number(object) || (is_array_like(object) && PyObject_HasAttrString(object.ptr(), "ndim") != 0 &&
                               nb::getattr(object, "ndim", nb::none()).is(nb::int_(0)));
}

inline Real to_real(nb::handle number) { return {to_double(number)}; }
inline Flag to_flag(nb::handle flag) { return {PyBool_Check(flag.ptr()) ? flag.is(Py_True) : to_double(flag) != 0}; }
inline Axes to_axes(nb::handle axes) { return to_shape(axes); }

inline ReducedAxes to_reduced_axes(nb::handle given) {
  const Axes axes = to_axes(given);
  const bool are_none = axes.empty() && !given.is_none();
  return {are_none ? Axes(-1) : axes, are_none};
}

inline SomeAxes to_some_axes(nb::handle given) {
  const ReducedAxes wanted = to_reduced_axes(given);
  if (wanted.are_none) throw Error("the axes of a Fourier transform cannot be empty; None means all of them");
  return {wanted.axes};
}

inline nn::Padding to_padding(nb::handle padding) {
  if (padding.is_none()) return {};
  if (PyUnicode_Check(padding.ptr())) return {nb::cast<std::string_view>(padding), nowhere};
  return to_axes(padding);
}

inline std::vector<double> to_doubles(nb::handle numbers) {
  return numbers.is_none() ? std::vector<double>() : to_tensor(numbers).to_vector<double>(nowhere);
}

template <auto Convert>
auto unless_none(nb::handle object) -> std::optional<decltype(Convert(object))> {
  if (object.is_none()) return std::nullopt;
  return Convert(object);
}

// `Suits` chooses among overloads. The conversion comes later, where it may throw an error that gives the cause.
template <auto Convert, bool (*Suits)(nb::handle) = is_anything>
class Caster {
 public:
  using Value = decltype(Convert(nb::handle()));
  static constexpr auto Name = nb::detail::const_name("object");  // NOLINT(readability-identifier-naming): nanobind's
  template <class>
  using Cast = Value;

  bool from_python(nb::handle given, uint32_t /*flags*/, nb::detail::cleanup_list* /*cleanup*/) noexcept {
    given_ = given;
    return Suits(given);
  }
  operator Value() const { return Convert(given_); }

 private:
  nb::handle given_;
};

}  // namespace inlay::python

#define INLAY_CASTER(TYPE, ...) \
  template <>                   \
  struct type_caster<TYPE> : inlay::python::Caster<__VA_ARGS__> {}

namespace nanobind::detail {

namespace ip = inlay::python;

INLAY_CASTER(inlay::Tensor, ip::to_tensor_or_none, ip::is_array_or_none);
INLAY_CASTER(inlay::Operand, ip::to_operand, ip::is_array_like);
INLAY_CASTER(std::vector<inlay::Tensor>, ip::to_tensors, ip::is_list_or_tuple);
INLAY_CASTER(inlay::Scalar, ip::to_scalar, ip::is_one_number);
INLAY_CASTER(ip::Real, ip::to_real, ip::is_one_number);
INLAY_CASTER(ip::Flag, ip::to_flag, ip::is_one_number);
INLAY_CASTER(std::vector<double>, ip::to_doubles);
INLAY_CASTER(inlay::Shape, ip::to_shape);
INLAY_CASTER(inlay::Axes, ip::to_axes);
INLAY_CASTER(ip::ReducedAxes, ip::to_reduced_axes);
INLAY_CASTER(ip::SomeAxes, ip::to_some_axes);
INLAY_CASTER(inlay::nn::Padding, ip::to_padding);
INLAY_CASTER(inlay::Key, ip::to_key);
INLAY_CASTER(inlay::DType, ip::to_dtype, ip::is_no_device);
INLAY_CASTER(inlay::Device, ip::to_device);
INLAY_CASTER(std::optional<inlay::Operand>, ip::unless_none<ip::to_operand>, ip::is_array_or_none);
INLAY_CASTER(std::optional<ip::Real>, ip::unless_none<ip::to_real>);
INLAY_CASTER(std::optional<inlay::DType>, ip::unless_none<ip::to_dtype>);
INLAY_CASTER(std::optional<inlay::Device>, ip::unless_none<ip::to_device>);

}  // namespace nanobind::detail

#undef INLAY_CASTER
