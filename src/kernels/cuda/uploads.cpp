#include "kernels/cuda/uploads.h"

#include <cstring>

#include "kernels/cuda/memory.h"

namespace inlay::kernels::cuda {

void Uploads::open() {
  for (std::byte*& half : halves_) check(cudaHostAlloc(&half, half_bytes, cudaHostAllocMapped), "open the GPU");
  for (cudaEvent_t& event : has_been_read_)
    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "open the GPU");
}

void Uploads::copy(void* device, const void* host, int64_t bytes) {
  if (bytes > half_bytes) {
    check(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice), "copy to the GPU");
    return;
  }
  const std::lock_guard lock(mutex_);
  if (filled_bytes_ + bytes > half_bytes) switch_halves();
  std::byte* staged = halves_[filling_] + filled_bytes_;
  constexpr int64_t alignment = 256;
  filled_bytes_ += (bytes + alignment - 1) / alignment * alignment;
  std::memcpy(staged, host, bytes);
  check(cudaMemcpyAsync(device, staged, bytes, cudaMemcpyHostToDevice, stream()), "copy to the GPU");
}

// It waits only if the GPU is a whole half behind.
void Uploads::switch_halves() {
  const int other = 1 - filling_;
  check(cudaEventRecord(has_been_read_[filling_], stream()), "copy to the GPU");
  check(cudaEventSynchronize(has_been_read_[other]), "copy to the GPU");
  filling_ = other;
  filled_bytes_ = 0;
}

}  // namespace inlay::kernels::cuda
