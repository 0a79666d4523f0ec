#include "kernels/cuda/indexed/sort.h"

#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/walk.cuh"

namespace inlay::kernels::cuda {
namespace {

__global__ void number_entries(int64_t* entries, int64_t count) {
  if (thread_index() < count) entries[thread_index()] = thread_index();
}

}  // namespace

void sort_positions(Gpu& gpu, int64_t* sorted, int64_t* entries, const int64_t* positions, int64_t count,
                    int64_t extent) {
  const InContext here(gpu.context());
  const Scratch<int64_t> unsorted(gpu, count);
  const int bits = ceil_log2(extent + 1);  // in which -1 is all ones, and so above every position
  size_t bytes = 0;
  const auto sort = [&](void* room) {
    return cub::DeviceRadixSort::SortPairs(room, bytes, reinterpret_cast<const uint64_t*>(positions),
                                           reinterpret_cast<uint64_t*>(sorted), unsorted.data(), entries, count, 0,
                                           bits, stream());
  };
  check(sort(nullptr), "plan a sort");
  const Scratch<std::byte> room(gpu, static_cast<int64_t>(bytes) + 1);
  launch(gpu, number_entries, count, unsorted.data(), count);
  gpu.queued(sort(room.data()));
}

}  // namespace inlay::kernels::cuda
