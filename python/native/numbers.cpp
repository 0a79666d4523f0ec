// Python's numbers, and lists of them.
#include <complex>

#include "conversions.h"

namespace inlay::python {
namespace {

Scalar from_integer(nb::handle integer) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
  if (overflow == 0) return value;
  const uint64_t large = PyLong_AsUnsignedLongLong(integer.ptr());
  if (PyErr_Occurred() == nullptr) return large;
  PyErr_Clear();
  // No integer dtype holds it, so a store in one is refused by its range.
  const double rounded = PyLong_AsDouble(integer.ptr());
  if (PyErr_Occurred() == nullptr) return rounded;
  PyErr_Clear();
  throw Error("the integer is too large for any dtype");
}

nb::object number_object(bool value) { return nb::bool_(value); }
nb::object number_object(int64_t value) { return nb::int_(value); }
nb::object number_object(uint64_t value) { return nb::int_(value); }
nb::object number_object(double value) { return nb::float_(value); }
nb::object number_object(std::complex<double> value) {
  return steal_checked(PyComplex_FromDoubles(value.real(), value.imag()));
}

// Calls use(T()) with the C++ type that holds each value of the dtype.
template <class Use>
nb::object with_number_type(DType dtype, Use use) {
  if (dtype == bool_) return use(bool());
  if (dtype == uint64) return use(uint64_t());
  if (is_integer(dtype)) return use(int64_t());
  return is_complex(dtype) ? use(std::complex<double>()) : use(double());
}

// `next` is the place of the first value that is yet to be used.
template <class T>
nb::object nested(const std::vector<T>& values, std::span<const int64_t> sizes, size_t& next) {
  if (sizes.empty()) return number_object(static_cast<T>(values[next++]));
  nb::object list = steal_checked(PyList_New(sizes[0]));
  for (int64_t i = 0; i < sizes[0]; ++i)
    PyList_SET_ITEM(list.ptr(), i, nested(values, sizes.subspan(1), next).release().ptr());
  return list;
}

}  // namespace

Scalar to_scalar(nb::handle number) {
  PyObject* given = number.ptr();
  if (PyFloat_Check(given)) return PyFloat_AS_DOUBLE(given);
  if (PyBool_Check(given)) return given == Py_True;
  if (PyLong_Check(given)) return from_integer(number);
  if (PyComplex_Check(given)) return std::complex(PyComplex_RealAsDouble(given), PyComplex_ImagAsDouble(given));
  const Tensor array = to_tensor(number);
  if (array.dim() != 0) refuse_type("one number", number);
  if (array.requires_grad() || detail::is_transformed(array))
    throw DTypeError("this argument is a plain number, and would drop the tensor's derivatives; pass its detach()");
  return to_scalar(item(array));
}

double to_double(nb::handle number) {
  const Scalar value = to_scalar(number);
  if (is_complex(value.dtype())) refuse_type("a real number", number);
  return value.real();
}

Shape to_shape(nb::handle sizes) {
  if (sizes.is_none()) return {};
  const bool is_one =
      !is_list_or_tuple(sizes) && (is_number(sizes) || !is_array_like(sizes) || to_tensor(sizes).dim() == 0);
  if (is_one) return {detail::python::integer_in(sizes.ptr())};
  Shape shape;
  for (const nb::handle size : sizes) shape.push_back(detail::python::integer_in(size.ptr()));
  return shape;
}

nb::object item(const Tensor& tensor) {
  return with_number_type(tensor.dtype(nowhere), [one = tensor]<class T>(T /*type*/) {
    return number_object(run(are_small(one), [&] { return one.item<T>(nowhere); }));
  });
}

nb::object to_list(const Tensor& tensor) {
  return with_number_type(tensor.dtype(nowhere), [all = tensor]<class T>(T /*type*/) {
    const std::vector<T> values = run(are_small(all), [&] { return all.to_vector<T>(nowhere); });
    const Shape shape = all.shape(nowhere);
    size_t next = 0;
    return nested(values, {shape.begin(), shape.end()}, next);
  });
}

}  // namespace inlay::python
