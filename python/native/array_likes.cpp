// Tensors from whatever asarray takes: numbers, nested sequences, other libraries' arrays, and buffers.
#include <memory>
#include <string_view>

#include "conversions.h"
#include "inlay/creation.h"
#include "inlay/print.h"

namespace inlay::python {
namespace {

bool is_plain_sequence(nb::handle object) { return is_list_or_tuple(object) || PyRange_Check(object.ptr()); }

// A tuple, which no code that a conversion runs can change.
nb::tuple as_tuple(nb::handle sequence) {
  return nb::borrow<nb::tuple>(steal_checked(PySequence_Tuple(sequence.ptr())));
}

// ---- Nested sequences ----

// As its first items have it.
Shape shape_of_nest(nb::handle nest) {
  Shape shape;
  for (nb::object first = nb::borrow(nest); is_plain_sequence(first);) {
    if (shape.size() == max_rank) throw Error("the sequences are nested more than 16 deep");
    shape.push_back(static_cast<int64_t>(nb::len(first)));
    if (shape.back() == 0) break;
    first = steal_checked(PySequence_GetItem(first.ptr(), 0));
  }
  return shape;
}

[[noreturn]] void refuse_ragged(const Shape& shape) {
  throw Error("the sequences differ in length or depth; the first items have the shape " + to_string(shape));
}

// False if it comes to an item that is neither a number nor a sequence.
bool collect_numbers(nb::handle nest, const Shape& shape, size_t depth, std::vector<Scalar>& numbers) {
  if (is_number(nest)) {
    if (depth != shape.size()) refuse_ragged(shape);
    numbers.push_back(to_scalar(nest));
    return true;
  }
  if (!is_plain_sequence(nest) || depth == shape.size()) return false;
  const nb::tuple items = as_tuple(nest);
  if (static_cast<int64_t>(items.size()) != shape[static_cast<int64_t>(depth)]) refuse_ragged(shape);
  for (const nb::handle item : items) {
    if (!collect_numbers(item, shape, depth + 1, numbers)) return false;
  }
  return true;
}

Tensor from_numbers(const std::vector<Scalar>& numbers, const Shape& shape, std::optional<DType> dtype) {
  DType widest = numbers.empty() ? float64 : bool_;
  for (const Scalar& number : numbers) widest = promote_types(widest, number.dtype());
  return detail::tensor_from(numbers, widest, {dtype}, nowhere).view(shape, nowhere).detach();
}

Tensor from_nest(nb::handle nest, std::optional<DType> dtype, int depth) {
  if (!is_plain_sequence(nest)) {
    const Tensor array = elements_of(nest, dtype).tensor;
    return array.to(dtype.value_or(array.dtype()), nowhere);
  }
  if (depth == max_rank) throw Error("the sequences are nested more than 16 deep");
  const Shape shape = shape_of_nest(nest);
  std::vector<Scalar> numbers;
  // A list may hold another many times over, so this refuses one that is too large before it is walked.
  numbers.reserve(empty(shape, {int8, "meta"}, nowhere).numel());
  if (collect_numbers(nest, shape, 0, numbers)) return from_numbers(numbers, shape, dtype);
  std::vector<Tensor> parts;
  for (const nb::handle item : as_tuple(nest)) parts.push_back(from_nest(item, dtype, depth + 1));
  return run_long([&] { return stack(parts, 0, nowhere); });
}

// ---- Arrays ----

// DLPack cannot describe another byte order, or the strides of a field of a structured array.
Elements from_numpy(nb::handle array) try { return borrow_by_dlpack(array); } catch (const nb::python_error& error) {
  if (!error.matches(PyExc_BufferError)) throw;
  const nb::object dtype = array.attr("dtype");
  to_dtype(dtype);  // refuses strings and objects
  return {borrow_by_dlpack(array.attr("astype")(dtype.attr("newbyteorder")("="))).tensor, true};
}

DType dtype_of_buffer(const Py_buffer& buffer) {
  std::string_view format = buffer.format != nullptr ? buffer.format : "B";
  if (format.starts_with('@') || format.starts_with('=') || format.starts_with('<')) format.remove_prefix(1);
  const auto is_among = [&](std::string_view codes) { return format.size() == 1 && codes.find(format) != codes.npos; };
  const auto sized = [&](std::initializer_list<DType> family) {
    for (const DType dtype : family) {
      if (element_size(dtype) == buffer.itemsize) return dtype;
    }
    throw DTypeError("inlay has no dtype for a buffer of the format " + std::string(format));
  };
  if (is_among("?")) return sized({bool_});
  if (is_among("bhilqn")) return sized({int8, int16, int32, int64});
  if (is_among("BHILQN")) return sized({uint8, uint16, uint32, uint64});
  if (is_among("efd")) return sized({float16, float32, float64});
  return format == "Zf" || format == "Zd" ? sized({complex64, complex128}) : sized({});
}

Tensor from_buffer(nb::handle object) {
  const auto release = [](PyObject* view) {
    if (Py_IsInitialized() == 0) return;
    const WithLock locked;
    Py_DECREF(view);
  };
  const std::shared_ptr<PyObject> view(steal_checked(PyMemoryView_FromObject(object.ptr())).release().ptr(), release);
  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(view.get());
  BlobOptions options = {.dtype = dtype_of_buffer(buffer), .deleter = [view] {}, .read_only = buffer.readonly != 0};
  if (buffer.suboffsets != nullptr) throw Error("the buffer holds pointers to its rows; copy it first");
  for (int axis = 0; axis < buffer.ndim; ++axis) {
    if (buffer.strides[axis] % buffer.itemsize != 0) throw Error("the buffer's strides are not whole elements");
    options.strides.push_back(buffer.strides[axis] / buffer.itemsize);
  }
  return from_blob(buffer.buf, Shape(buffer.shape, buffer.shape + buffer.ndim), options, nowhere);
}

}  // namespace

bool is_foreign_array(nb::handle object) {
  if (is_plain_sequence(object) || PyObject_CheckBuffer(object.ptr()) != 0) return true;
  return !PyType_Check(object.ptr()) && (nb::hasattr(object, "__dlpack__") || nb::hasattr(object, "__array__"));
}

Elements borrow_by_dlpack(nb::handle array) {
  if (!nb::hasattr(array, "__dlpack__")) refuse_type("an array that has __dlpack__", array);
  auto [tensor, is_copy] = detail::python::borrow(array.ptr(), [] { has_untold_writes = true; });
  return {is_copy ? tensor.clone(nowhere) : tensor, is_copy};
}

Elements elements_of(nb::handle object, std::optional<DType> dtype) {
  if (const Tensor* tensor = tensor_in(object)) return {*tensor, false};
  if (is_number(object)) return {full({}, to_scalar(object), {dtype}, nowhere), true};
  if (is_plain_sequence(object)) return {from_nest(object, dtype, 0), true};
  if (!is_foreign_array(object)) refuse_type("an array, a number or a sequence of numbers", object);
  if (detail::python::is_instance(object.ptr(), "numpy", "ndarray")) return from_numpy(object);
  if (nb::hasattr(object, "__dlpack__")) return borrow_by_dlpack(object);
  if (nb::hasattr(object, "__array__")) return from_numpy(object.attr("__array__")());
  return {from_buffer(object), false};
}

std::vector<Tensor> to_tensors(nb::handle sequence) {
  std::vector<Tensor> tensors;
  for (const nb::handle item : as_tuple(sequence)) tensors.push_back(to_tensor_or_none(item));
  return tensors;
}

}  // namespace inlay::python
