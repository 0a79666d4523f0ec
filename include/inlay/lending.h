// More ways to share memory with other C++ code. This header may gain names in a later release.
#pragma once

#include "inlay/creation.h"

#pragma GCC visibility push(default)
namespace inlay {

/// from_blob for a pointer to const whose type names no dtype, such as const void. The tensor is read-only.
template <class T>
requires(!detail::Element<const T>) Tensor
    from_blob(const T* data, const Shape& shape, BlobOptions options, Caller caller = {}) {
  options.read_only = true;
  return from_blob(static_cast<void*>(const_cast<T*>(data)), shape, options, caller);
}

namespace detail {

// One or more integers in braces. A Shape would also take {}, which stands for the default options.
struct StrideList {
  template <Integer... T>
  requires(sizeof...(T) > 0) StrideList(T... numbers) : strides{AnyInteger(numbers)...} {}

  Shape strides;
};

// The stream waits for all that inlay has queued on the device; afterwards, inlay waits for the stream.
class StreamTurn {
 public:
  StreamTurn(void* stream, Device device, Caller caller);
  StreamTurn(const StreamTurn&) = delete;
  StreamTurn& operator=(const StreamTurn&) = delete;
  ~StreamTurn() noexcept(false);

 private:
  void* stream_;
  Device device_;
  Caller caller_;
  int exceptions_;  // in flight at the start
};

}  // namespace detail

/// from_blob with the strides in libtorch's place for them: from_blob(data, {2, 3}, {1, 2}).
template <class T>
Tensor from_blob(T* data, const Shape& shape, const detail::StrideList& strides, BlobOptions options = {},
                 Caller caller = {}) {
  options.strides = strides.strides;
  return from_blob(data, shape, options, caller);
}

/// Calls use(T*), which may queue work on the tensor's memory in a cudaStream_t of the program's own. That work starts
/// after inlay's earlier ops, and inlay's later ones start after it; the host never waits. T may be const.
template <class T, class Use>
decltype(auto) with_data_on(void* stream, const Tensor& tensor, Use&& use, Caller caller = {}) {
  const auto in_turn = [&](T* elements) -> decltype(auto) {
    const detail::StreamTurn turn(stream, tensor.device(), caller);
    return std::forward<Use>(use)(elements);
  };
  if constexpr (std::is_const_v<T>) {
    return in_turn(tensor.data<T>(caller));
  } else {
    return tensor.with_data<T>(in_turn, caller);
  }
}

}  // namespace inlay
#pragma GCC visibility pop
