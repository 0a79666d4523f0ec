// Elements with no history: a storage, seen through a layout and a dtype.
#pragma once

#include "kernels/view.h"
#include "tensor/layout.h"
#include "tensor/storage.h"

namespace inlay::core {

struct Array {
  Ref<Storage> storage;
  Layout layout;
  DType dtype = float32;

  // Row-major, with no particular values.
  static Array allocate(const Shape& shape, DType dtype, Device device) {
    return {storage_for(shape, dtype, device), Layout::row_major(shape), dtype};
  }
  static Ref<Storage> storage_for(const Shape& shape, DType dtype, Device device) {
    return Storage::allocate(device, checked_numel(shape, dtype) * element_size(dtype));
  }

  const Shape& shape() const { return layout.shape; }
  int rank() const { return layout.rank(); }
  int64_t numel() const { return layout.numel(); }
  Device device() const { return storage->device(); }
  kernels::Backend& backend() const { return storage->backend(); }

  bool is_lazy() const { return storage->is_lazy(); }

  // For a kernel, so it completes a pending result. It borrows the layout, which may be another one on the same
  // storage.
  kernels::View view(const Layout& as) const {
    // An integer sum, since the offset of an empty or meta tensor need not point into any memory.
    const auto address = reinterpret_cast<uintptr_t>(storage->data()) + as.offset * element_size(dtype);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return {reinterpret_cast<std::byte*>(address), dtype, as.rank(), as.shape.begin(), as.strides.begin()};
  }
  kernels::View view() const { return view(layout); }

  // The bytes of the storage that the elements span.
  Interval bytes() const {
    const Interval extent = layout.extent();
    return {extent.begin * element_size(dtype), extent.end * element_size(dtype)};
  }
  // Whether the two spans share memory. Borrowed memory may be part of any other storage, through a pointer to const.
  bool may_overlap(const Array& other) const {
    const bool may_share = storage.get() == other.storage.get() || storage->is_exposed() || other.storage->is_exposed();
    return may_share && spans_meet(other);
  }
  // Whether both are the same elements, in the same order.
  bool is_same_as(const Array& other) const {
    return storage.get() == other.storage.get() && dtype == other.dtype && layout == other.layout;
  }
  // See Note [Write barrier].
  void prepare_write() const {
    storage->require_writable();
    storage->complete();
    if (storage->has_readers()) storage->prepare_write(bytes());
    storage->note_write();
  }

  // A row-major copy, in any dtype and on any device.
  Array copy(DType to_dtype, Device to_device) const;
  // The same, except that repeated axes are still repeated rather than stored.
  Array compact_copy(DType to_dtype, Device to_device) const;

 private:
  bool spans_meet(const Array& other) const;
};

}  // namespace inlay::core
