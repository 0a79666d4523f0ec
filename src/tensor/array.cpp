#include "tensor/array.h"

#include "tensor/backends.h"
#include "tensor/scope.h"

namespace inlay::core {

bool Array::spans_meet(const Array& other) const {
  if (storage.get() == other.storage.get()) return bytes().meets(other.bytes());
  const bool both_have_memory = !is_lazy() && !other.is_lazy();
  if (device() != other.device() || !both_have_memory) return false;
  const auto shift = static_cast<int64_t>(reinterpret_cast<uintptr_t>(other.storage->data()) -
                                          reinterpret_cast<uintptr_t>(storage->data()));
  const Interval theirs = other.bytes();
  return bytes().meets({theirs.begin + shift, theirs.end + shift});
}

Array Array::copy(DType to_dtype, Device to_device) const {
  if (device() == to_device) {
    Array out = allocate(shape(), to_dtype, to_device);
    backend().movement().copy(out.view(), view());
    return out;
  }
  if (is_meta(device())) fail("a meta tensor has no values to copy to {}", to_device);
  if (is_meta(to_device)) return allocate(shape(), to_dtype, to_device);
  if (dtype != to_dtype || !layout.is_row_major()) return copy(to_dtype, device()).copy(to_dtype, to_device);
  if (!is_host(device()) && !is_host(to_device)) return copy(dtype, {}).copy(dtype, to_device);

  Array out = allocate(shape(), dtype, to_device);
  if (is_host(to_device)) {
    backend().download(out.storage->data(), view().data, out.storage->bytes());
  } else {
    out.backend().upload(out.storage->data(), view().data, out.storage->bytes());
  }
  return out;
}

Array Array::compact_copy(DType to_dtype, Device to_device) const {
  Array out = Array{storage, layout.without_repeats(), dtype}.copy(to_dtype, to_device);
  out.layout = out.layout.expanded(shape());
  return out;
}

}  // namespace inlay::core
