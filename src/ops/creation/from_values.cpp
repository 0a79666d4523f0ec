// Tensors from the user's own numbers.
#include <complex>
#include <cstring>

#include "inlay/creation.h"
#include "ops/creation/options.h"
#include "tensor/input.h"

namespace inlay {

using namespace core;

namespace {

// Each number is cast once, straight to `dtype`.
template <class NumberAt>
Tensor store_all(const Shape& shape, DType dtype, const Options& options, const NumberAt& number_at) {
  const Array out = Array::allocate(shape, dtype, {});
  const int64_t count = product(shape);
  const int64_t width = element_size(dtype);
  std::byte* data = out.view().data;
  for (int64_t i = 0; i < count; ++i) std::memcpy(data + i * width, Constant::of(number_at(i), dtype).bytes, width);
  return finished(wrap(out).to(device_in(options)), options);
}

void flatten(const Literal& literal, const Shape& shape, size_t depth, std::vector<Scalar>& numbers) {
  const bool is_list = depth < shape.size();
  if (literal.is_list() != is_list || (is_list && std::ssize(literal.items()) != shape[depth]))
    fail("the braces are ragged: their first items make the shape {}, but others differ at depth {}", shape, depth);
  if (!is_list) numbers.push_back(literal.number());
  for (const Literal& item : literal.items()) flatten(item, shape, depth + 1, numbers);
}

Scalar number_in(const std::byte* element, DType dtype) {
  if (dtype == uint64) return kernels::load_as<uint64_t>(element, dtype);
  if (!is_differentiable(dtype)) return kernels::load_as<int64_t>(element, dtype);
  const auto z = kernels::load_as<kernels::Complex<double>>(element, dtype);
  return std::complex(z.re, z.im);
}

}  // namespace

Tensor tensor(const Literal& values, const Options& options, Caller caller) {
  const Scope scope("tensor", caller);
  Shape shape;
  for (const Literal* level = &values; level->is_list(); level = &level->items().front()) {
    shape.push_back(std::ssize(level->items()));
    if (level->items().empty()) break;
  }
  std::vector<Scalar> numbers;
  flatten(values, shape, 0, numbers);
  DType dtype = numbers.empty() ? get_default_dtype() : bool_;
  for (const Scalar& number : numbers) dtype = promote_types(dtype, default_dtype(number));
  return store_all(shape, options.dtype.value_or(dtype), options, [&](int64_t i) { return numbers[i]; });
}

Tensor detail::tensor_from(const std::vector<Scalar>& numbers, DType dtype, const Options& options, Caller caller) {
  const Scope scope("tensor", caller);
  return store_all({numbers.size()}, options.dtype.value_or(dtype), options, [&](int64_t i) { return numbers[i]; });
}

Tensor detail::tensor_from(const void* elements, size_t count, DType dtype, const Options& options, Caller caller) {
  const Scope scope("tensor", caller);
  const int64_t width = element_size(dtype);
  if (options.dtype && *options.dtype != dtype) {
    const auto* bytes = static_cast<const std::byte*>(elements);
    return store_all({count}, *options.dtype, options, [&](int64_t i) { return number_in(bytes + i * width, dtype); });
  }
  Tensor out = allocate({count}, dtype, device_in(options));
  if (count > 0) impl(out).backend().upload(view_of(out).data, elements, out.numel() * width);
  return finished(std::move(out), options);
}

}  // namespace inlay
