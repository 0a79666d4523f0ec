#include "kernels/cuda/memory.h"

#include <algorithm>

namespace inlay::kernels::cuda {

void DeviceMemory::open(int index) {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  check(cudaMemGetInfo(&free_bytes, &total_bytes), "open the GPU");
  total_bytes_ = static_cast<int64_t>(total_bytes);

  int has_pools = 0;
  check(cudaDeviceGetAttribute(&has_pools, cudaDevAttrMemoryPoolsSupported, index), "open the GPU");
  if (has_pools == 0) return;
  cudaMemPoolProps properties = {};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = index;
  check(cudaMemPoolCreate(&pool_, &properties), "create a memory pool");
  // At every wait a pool shrinks to this threshold, and a loop that waits would then allocate afresh on each pass.
  uint64_t threshold = UINT64_MAX;
  check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &threshold), "create a memory pool");
}

void* DeviceMemory::take(int64_t bytes) {
  if (bytes > total_bytes_) return nullptr;
  const size_t size = std::max<int64_t>(bytes, 1);
  void* block = nullptr;
  const cudaError_t status =
      pool_ != nullptr ? cudaMallocFromPoolAsync(&block, size, pool_, stream()) : cudaMalloc(&block, size);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check(status, "allocate memory");
  return block;
}

void DeviceMemory::give_back(void* block) noexcept {
  const cudaError_t status = pool_ != nullptr ? cudaFreeAsync(block, stream()) : cudaFree(block);
  // It fails once the runtime has stopped at exit, and then the memory is gone already.
  if (status != cudaSuccess) cudaGetLastError();
}

void DeviceMemory::empty_cache() {
  if (pool_ == nullptr) return;
  check(cudaStreamSynchronize(stream()), "finish its work");  // until then, the pool counts freed blocks as in use
  check(cudaMemPoolTrimTo(pool_, 0), "empty its cache");
}

int64_t DeviceMemory::cached_bytes() const {
  if (pool_ == nullptr) return 0;
  int64_t reserved = 0;
  check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemCurrent, &reserved), "measure its cache");
  int64_t used = 0;
  check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrUsedMemCurrent, &used), "measure its cache");
  return std::max<int64_t>(reserved - used, 0);
}

}  // namespace inlay::kernels::cuda
