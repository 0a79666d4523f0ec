// DLPack: tensors to and from other libraries, with no copy. Include your own <dlpack/dlpack.h> for its structs, of any
// version; this header declares none of its names.
#pragma once

#include <cstdint>
#include <optional>

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay {

struct DLPackOptions {
  /// Asks the consumer not to write, which only the versioned struct can say.
  bool read_only = false;
  /// On a GPU: the cudaStream_t that the consumer will use. It is made to wait for the elements, and the deleter waits
  /// for the GPU. Nothing stands for the legacy default stream, which needs neither.
  std::optional<void*> stream = {};
};

namespace detail {

enum class DLPackForm { legacy, versioned };

template <class Managed>
constexpr DLPackForm dlpack_form() {
  constexpr bool has_tensor = requires { Managed::dl_tensor; };
  static_assert(has_tensor, "this takes DLManagedTensorVersioned or DLManagedTensor");
  constexpr bool has_version = requires { Managed::version; };
  return has_version ? DLPackForm::versioned : DLPackForm::legacy;
}

Tensor import_dlpack(void* managed, DLPackForm form, Caller caller);
void* export_dlpack(const Tensor& tensor, DLPackForm form, const DLPackOptions& options, Caller caller);
void delete_dlpack(void* managed, DLPackForm form) noexcept;

// ---- The rules of Python's __dlpack__, for any binding ----

inline constexpr int dlpack_major_version = 1;
inline constexpr int dlpack_minor_version = 3;

struct DLPackDevice {
  int type;
  int index;
};
DLPackDevice dlpack_device(Device device);
// The `stream` to ask of a producer on this type of device.
std::optional<intptr_t> dlpack_stream(int device_type);

// An array whose library must learn of writes to it. They may come on any thread, where Python cannot be called, so
// they are noted, and tell_owners() passes them on.
struct ArrayOwner {
  void* array = nullptr;
  void (*tell)(void* array) = nullptr;
  // Any thread may call these: when a write has been noted, and once when the array is no longer needed.
  void (*on_note)() = nullptr;
  void (*release)(void* array) = nullptr;
};
void tell_owners();

// As import_dlpack. The tensor is read-only if the producer has made a copy, since a write to that would be lost.
Tensor import_argument(void* managed, DLPackForm form, bool read_only, const ArrayOwner& owner);

// The keywords of __dlpack__.
struct DLPackRequest {
  DLPackForm form = DLPackForm::legacy;
  std::optional<intptr_t> stream = {};
  std::optional<DLPackDevice> device = {};
  std::optional<bool> copy = {};
  // NumPy takes negative strides, and obeys the read-only flag. An unknown consumer may do neither, like PyTorch.
  bool is_from_numpy = false;
};
void* export_result(const Tensor& tensor, const DLPackRequest& request);

// The name of a capsule that points to a Tensor. Modules that get the same address here share one libinlay.
const char* tensor_capsule_name();

}  // namespace detail

/// A tensor on the memory of a DLManagedTensorVersioned or a DLManagedTensor. The struct is inlay's from now on: its
/// deleter is called once, when the last tensor on it is gone, or before this throws. On a GPU, the elements must be
/// ready for the legacy default stream.
template <class Managed>
Tensor from_dlpack(Managed* managed, Caller caller = {}) {
  return detail::import_dlpack(managed, detail::dlpack_form<Managed>(), caller);
}

/// to_dlpack<DLManagedTensorVersioned>(t) lends the elements of t until the struct's deleter is called. Any thread may
/// call it. No gradient could come back, so outside NoGrad a tensor that requires one is refused: lend t.detach().
template <class Managed>
Managed* to_dlpack(const Tensor& tensor, const DLPackOptions& options = {}, Caller caller = {}) {
  return static_cast<Managed*>(detail::export_dlpack(tensor, detail::dlpack_form<Managed>(), options, caller));
}

}  // namespace inlay
#pragma GCC visibility pop
