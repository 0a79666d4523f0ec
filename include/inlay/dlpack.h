// DLPack: tensors to and from other libraries, with no copy. Include your own <dlpack/dlpack.h> for its structs, of any
// version; this header declares none of its names. It may gain names in a later release.
#pragma once

#include <cstdint>
#include <optional>

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay {

struct DLPackOptions {
  /// Asks the consumer not to write, which only the versioned struct can say.
  bool read_only = false;
  /// On a GPU: the cudaStream_t that the consumer will use, which is made to wait for the elements. Nothing stands for
  /// the legacy default stream, which needs no wait.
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
// `is_copy` tells the consumer that nothing else has this memory.
void* export_dlpack(const Tensor& tensor, DLPackForm form, const DLPackOptions& options, bool is_copy, Caller caller);
void delete_dlpack(void* managed, DLPackForm form) noexcept;
// Whether a write to it would be refused.
bool is_read_only(const Tensor& tensor);

}  // namespace detail

/// A tensor on the memory of a DLManagedTensorVersioned or a DLManagedTensor. The struct is inlay's from now on: its
/// deleter is called once, when the last tensor on it is gone, or before this throws. On a GPU, the elements must be
/// ready for the legacy default stream.
template <class Managed>
Tensor from_dlpack(Managed* managed, Caller caller = {}) {
  return detail::import_dlpack(managed, detail::dlpack_form<Managed>(), caller);
}

/// to_dlpack<DLManagedTensorVersioned>(t) lends the elements of t, without their history, until the struct's deleter is
/// called. Any thread may call it.
template <class Managed>
Managed* to_dlpack(const Tensor& tensor, const DLPackOptions& options = {}, Caller caller = {}) {
  return static_cast<Managed*>(detail::export_dlpack(tensor, detail::dlpack_form<Managed>(), options, false, caller));
}

}  // namespace inlay
#pragma GCC visibility pop
