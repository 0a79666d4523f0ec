// Tensors on memory that another library lends through DLPack.
#include "inlay/creation.h"
#include "inlay/dlpack.h"
#include "io/dlpack_abi.h"
#include "tensor/backends.h"
#include "tensor/impl.h"

namespace inlay::detail {

using namespace core;
using namespace io::dlpack;

namespace {

template <class Managed>
void call_deleter(void* managed) {
  auto* typed = static_cast<Managed*>(managed);
  if (typed->deleter != nullptr) typed->deleter(typed);
}

DType dtype_in(const Description& given, uint64_t flags) {
  if (given.lanes != 1) fail("the elements are vectors of {} lanes, and inlay's are single numbers", given.lanes);
  for (const ElementType& type : element_types) {
    if (type.code != given.code || type.bits != given.bits) continue;
    if (type.bits < 8 && (flags & padded_flag) == 0) fail("the int4 elements are two to a byte, and inlay's are one");
    return type.dtype;
  }
  fail("inlay has no dtype for DLPack's type code {} with {} bits", static_cast<int>(given.code), given.bits);
}

Device device_holding(const Description& given) {
  switch (given.device_kind) {
    case DeviceKind::cpu:
    case DeviceKind::cuda_host: return {};
    case DeviceKind::cuda:
    case DeviceKind::cuda_managed: return fmt::format("cuda:{}", given.device_index);
  }
  fail("DLPack's device type {} is neither the CPU nor a CUDA GPU; move the array to one of those",
       static_cast<int>(given.device_kind));
}

// DLPack leaves the upper half of each byte open, and inlay's kernels read all of it.
void require_extended_signs(const Tensor& t) {
  const Tensor bytes = wrap({impl(t).storage, impl(t).layout, int8});
  if (((bytes < -8) | (bytes > 7)).any().item<bool>())
    fail("an int4 element's byte is outside -8 to 7; cast the array to int8 first");
}

Tensor tensor_on(const Description& given, uint64_t flags) {
  if (given.rank < 0 || given.rank > max_rank) fail("ndim is {}, but must be from 0 to {}", given.rank, max_rank);
  if (given.rank > 0 && given.shape == nullptr) fail("ndim is {}, but the shape is null", given.rank);
  BlobOptions options = {.dtype = dtype_in(given, flags), .device = device_holding(given)};
  options.read_only = (flags & read_only_flag) != 0;
  const Shape shape(given.shape, given.shape + given.rank);
  if (checked_numel(shape, *options.dtype) == 0) return from_blob(static_cast<void*>(nullptr), shape, options);

  if (given.data == nullptr) fail("the shape is {}, but the data is null", shape);
  if (given.byte_offset >= max_bytes) fail("the byte_offset, {}, is 2^62 or more", given.byte_offset);
  if (given.strides != nullptr) options.strides = Shape(given.strides, given.strides + given.rank);
  Tensor t = from_blob(static_cast<void*>(static_cast<std::byte*>(given.data) + given.byte_offset), shape, options);
  if (options.dtype == DType::int4) require_extended_signs(t);
  return t;
}

Tensor tensor_on(const Versioned& given) {
  if (given.major != major_version)
    fail("the struct is of DLPack {}.{}, and inlay reads {}.x", given.major, given.minor, major_version);
  return tensor_on(given.tensor, given.flags);
}

}  // namespace

void delete_dlpack(void* managed, DLPackForm form) noexcept {
  if (form == DLPackForm::versioned) {
    call_deleter<Versioned>(managed);
  } else {
    call_deleter<Legacy>(managed);
  }
}

Tensor import_dlpack(void* managed, DLPackForm form, Caller caller) {
  const Scope scope("from_dlpack", caller);
  if (managed == nullptr) fail("the pointer is null");
  try {
    const bool is_versioned = form == DLPackForm::versioned;
    Tensor t = is_versioned ? tensor_on(*static_cast<Versioned*>(managed))
                            : tensor_on(static_cast<Legacy*>(managed)->tensor, 0);
    // Its own storage, and not that of a stand-in: see Note [Dry runs].
    const Storage& storage = *static_cast<Impl*>(Handle::referent(t))->storage;
    kernels::GpuBackend* gpu = is_gpu(storage.device()) ? &gpu_backend_of(storage.device()) : nullptr;
    storage.exposure().deleter = [managed, form, gpu] {
      // The owner may go on to use the memory in any stream, and DLPack gives no way to tell it about ours.
      if (gpu != nullptr) gpu->drain();
      delete_dlpack(managed, form);
    };
    return t;
  } catch (...) {
    delete_dlpack(managed, form);
    throw;
  }
}

}  // namespace inlay::detail
