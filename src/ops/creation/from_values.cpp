// Tensors from the user's own numbers or memory.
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
  const Tensor out = allocate(shape, dtype, {});
  const int64_t count = product(shape);
  const int64_t width = element_size(dtype);
  std::byte* data = view_of(out).data;
  for (int64_t i = 0; i < count; ++i) std::memcpy(data + i * width, Constant::of(number_at(i), dtype).bytes, width);
  return finished(out.to(options.device.value_or(Device())), options);
}

void flatten(const Literal& literal, const Shape& shape, size_t depth, std::vector<Scalar>& numbers) {
  const bool is_list = depth < shape.size();
  if (literal.is_list() != is_list || (is_list && std::ssize(literal.items()) != shape[depth]))
    fail("the braces are ragged: their first items make the shape {}, but others differ at depth {}", shape, depth);
  if (!is_list) numbers.push_back(literal.number());
  for (const Literal& item : literal.items()) flatten(item, shape, depth + 1, numbers);
}

Scalar number_in(const std::byte* element, DType dtype) {
  if (!is_differentiable(dtype)) return kernels::load_as<int64_t>(element, dtype);
  const auto z = kernels::load_as<kernels::Complex<double>>(element, dtype);
  return std::complex(z.re, z.im);
}

// The bytes that lie before the first element, and the bytes in all.
std::pair<int64_t, int64_t> blob_span(const Layout& layout, int64_t width) {
  __int128_t reach = 1;
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const __int128_t stride = layout.strides[axis];
    reach += std::max<int64_t>(layout.shape[axis], 1) * (stride < 0 ? -stride : stride);
    if (reach >= max_bytes / width) fail("the strides {} span 2^62 bytes or more", layout.strides);
  }
  const Interval extent = layout.extent();
  return {-extent.begin * width, (extent.end - extent.begin) * width};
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
  DType dtype = numbers.empty() ? float32 : bool_;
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
  Tensor out = allocate({count}, dtype, options.device.value_or(Device()));
  if (count > 0) impl(out).backend().upload(view_of(out).data, elements, out.numel() * width);
  return finished(std::move(out), options);
}

Tensor from_blob(void* data, const Shape& shape, const BlobOptions& options, Caller caller) {
  const Scope scope("from_blob", caller);
  if (!options.dtype) fail("a void pointer needs a dtype in the options");
  if (is_meta(options.device)) fail("the meta device has no memory");
  const DType dtype = *options.dtype;
  const int64_t width = element_size(dtype);
  const int64_t alignment = element_size(real_dtype(dtype));
  if (checked_numel(shape, dtype) > 0 && data == nullptr) fail("the pointer is null");
  if (reinterpret_cast<uintptr_t>(data) % alignment != 0)
    fail("a {} pointer must be aligned to {} bytes", dtype, alignment);
  Layout layout = options.strides ? Layout{shape, *options.strides} : Layout::row_major(shape);
  if (layout.strides.size() != shape.size()) fail("the strides {} do not match the shape {}", layout.strides, shape);

  const auto [before, bytes] = blob_span(layout, width);
  layout.offset = before / width;
  Tensor out = wrap({Storage::borrow(options.device, static_cast<std::byte*>(data) - before, bytes), layout, dtype});
  impl(out).storage->exposure().deleter = options.deleter;
  return out;
}

}  // namespace inlay
