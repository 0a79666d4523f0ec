// Copies to a GPU, whose context must be current in every call.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>

#include "kernels/cuda/context.h"

namespace inlay::kernels::cuda {

// cudaMemcpy waits for all queued work, and cudaMemcpyAsync does not promise to have read its source on return. So a
// small copy goes through page-locked memory of our own: two halves, of which one fills while the GPU reads the other.
class Uploads {
 public:
  void open();
  // The host memory may be reused as soon as this returns.
  void copy(void* device, const void* host, int64_t bytes);

 private:
  static constexpr int64_t half_bytes = 4 << 20;

  void switch_halves();

  std::mutex mutex_;
  std::byte* halves_[2] = {};
  cudaEvent_t has_been_read_[2] = {};
  int filling_ = 0;
  int64_t filled_bytes_ = 0;
};

}  // namespace inlay::kernels::cuda
