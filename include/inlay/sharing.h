// Lending a tensor's memory to a CUDA stream of the program's own.
#pragma once

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay {

namespace detail {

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
