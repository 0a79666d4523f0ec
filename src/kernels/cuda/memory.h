// A GPU's memory. Its context must be current in every call.
#pragma once

#include <cstdint>

#include "kernels/cuda/context.h"

namespace inlay::kernels::cuda {

// Everything is queued on the legacy default stream, so a user's kernels are ordered with ours.
inline cudaStream_t stream() { return cudaStreamLegacy; }

// Blocks come from a stream-ordered pool, which keeps them until it is emptied. Some GPUs have no pools (virtual ones,
// for instance). There nothing is cached, and each free waits.
class DeviceMemory {
 public:
  void open(int index);

  int64_t total_bytes() const { return total_bytes_; }
  // Null if there is no room.
  void* take(int64_t bytes);
  void give_back(void* block) noexcept;
  void empty_cache();
  int64_t cached_bytes() const;

 private:
  cudaMemPool_t pool_ = nullptr;
  int64_t total_bytes_ = 0;
};

}  // namespace inlay::kernels::cuda
