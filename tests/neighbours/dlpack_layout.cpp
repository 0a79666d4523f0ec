// Holds inlay's private declarations to the real header of DLPack 1.x, and uses that header as a program would.
#include <dlpack/dlpack.h>
#include <inlay/dlpack.h>
#include <inlay/inlay.h>

#include <cstddef>

#include "io/dlpack_abi.h"

using namespace inlay::io::dlpack;

#define SAME_FIELD(Ours, ours, Theirs, theirs) \
  static_assert(offsetof(Ours, ours) == offsetof(Theirs, theirs) && sizeof(Ours().ours) == sizeof(Theirs().theirs))

static_assert(major_version == DLPACK_MAJOR_VERSION);
static_assert(sizeof(Description) == sizeof(DLTensor));
static_assert(alignof(Description) == alignof(DLTensor));
SAME_FIELD(Description, data, DLTensor, data);
SAME_FIELD(Description, device_kind, DLTensor, device.device_type);
SAME_FIELD(Description, device_index, DLTensor, device.device_id);
SAME_FIELD(Description, rank, DLTensor, ndim);
SAME_FIELD(Description, code, DLTensor, dtype.code);
SAME_FIELD(Description, bits, DLTensor, dtype.bits);
SAME_FIELD(Description, lanes, DLTensor, dtype.lanes);
SAME_FIELD(Description, byte_offset, DLTensor, byte_offset);
static_assert(offsetof(Description, shape) == offsetof(DLTensor, shape));
static_assert(offsetof(Description, strides) == offsetof(DLTensor, strides));

static_assert(sizeof(Legacy) == sizeof(DLManagedTensor));
SAME_FIELD(Legacy, tensor, DLManagedTensor, dl_tensor);
SAME_FIELD(Legacy, context, DLManagedTensor, manager_ctx);
SAME_FIELD(Legacy, deleter, DLManagedTensor, deleter);

static_assert(sizeof(Versioned) == sizeof(DLManagedTensorVersioned));
SAME_FIELD(Versioned, major, DLManagedTensorVersioned, version.major);
SAME_FIELD(Versioned, minor, DLManagedTensorVersioned, version.minor);
SAME_FIELD(Versioned, context, DLManagedTensorVersioned, manager_ctx);
SAME_FIELD(Versioned, deleter, DLManagedTensorVersioned, deleter);
SAME_FIELD(Versioned, flags, DLManagedTensorVersioned, flags);
SAME_FIELD(Versioned, tensor, DLManagedTensorVersioned, dl_tensor);

static_assert(read_only_flag == DLPACK_FLAG_BITMASK_READ_ONLY && copied_flag == DLPACK_FLAG_BITMASK_IS_COPIED &&
              padded_flag == DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED);
static_assert(DeviceKind::cpu == DeviceKind{kDLCPU} && DeviceKind::cuda == DeviceKind{kDLCUDA} &&
              DeviceKind::cuda_host == DeviceKind{kDLCUDAHost} &&
              DeviceKind::cuda_managed == DeviceKind{kDLCUDAManaged});
static_assert(Code::signed_integer == Code{kDLInt} && Code::unsigned_integer == Code{kDLUInt} &&
              Code::floating == Code{kDLFloat} && Code::brain_float == Code{kDLBfloat} &&
              Code::complex == Code{kDLComplex} && Code::boolean == Code{kDLBool} &&
              Code::e4m3fn == Code{kDLFloat8_e4m3fn} && Code::e5m2 == Code{kDLFloat8_e5m2});

int main() try {
  const inlay::Tensor t = inlay::arange(6).reshape({2, 3});
  auto* managed = inlay::to_dlpack<DLManagedTensorVersioned>(t);
  const bool is_described = managed->version.major == 1 && managed->dl_tensor.shape[1] == 3;
  const inlay::Tensor twice = inlay::from_dlpack(inlay::to_dlpack<DLManagedTensor>(inlay::from_dlpack(managed)));
  return is_described && equal(twice, t) ? 0 : 1;
} catch (const std::exception&) {
  return 1;
}
