// Tensors on memory that other code owns.
#include "inlay/creation.h"
#include "tensor/input.h"

namespace inlay {

using namespace core;

namespace {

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

// Deleter or no deleter, the owner may reuse the memory in any stream once the last tensor is gone.
std::function<void()> after_queued_work(const BlobOptions& options) {
  return [gpu = &gpu_backend_of(options.device), deleter = options.deleter] {
    gpu->drain();
    if (deleter) deleter();
  };
}

}  // namespace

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
  Layout layout = options.strides.empty() ? Layout::row_major(shape) : Layout{shape, options.strides};
  if (layout.strides.size() != shape.size()) fail("the strides {} do not match the shape {}", layout.strides, shape);

  const auto [before, bytes] = blob_span(layout, width);
  layout.offset = before / width;
  const Ref<Storage> storage =
      Storage::borrow(options.device, static_cast<std::byte*>(data) - before, bytes, options.read_only);
  Tensor out = wrap({storage, layout, dtype});
  storage->exposure().deleter = is_gpu(options.device) ? after_queued_work(options) : options.deleter;
  return out;
}

}  // namespace inlay
