#include "kernels/cuda/indexed/sort.h"

#include <cub/device/device_radix_sort.cuh>

#include "kernels/cuda/walk.cuh"

namespace inlay::kernels::cuda {
namespace {

__global__ void number_entries(int64_t* entries, int64_t count) {
  if (thread_index() < count) entries[thread_index()] = thread_index();
}

}  // namespace

void sort_pairs(Gpu& gpu, uint64_t* sorted_keys, int64_t* sorted_entries, const uint64_t* keys, const int64_t* entries,
                int64_t count, int bits) {
  const InContext here(gpu.context());
  size_t bytes = 0;
  const auto sort = [&](void* room) {
    return cub::DeviceRadixSort::SortPairs(room, bytes, keys, sorted_keys, entries, sorted_entries, count, 0, bits,
                                           stream());
  };
  check(sort(nullptr), "plan a sort");
  const Scratch<std::byte> room(gpu, static_cast<int64_t>(bytes) + 1);
  gpu.queued(sort(room.data()));
}

void sort_positions(Gpu& gpu, int64_t* sorted, int64_t* entries, const int64_t* positions, int64_t count,
                    int64_t extent) {
  const Scratch<int64_t> unsorted(gpu, count);
  const int bits = ceil_log2(extent + 1);  // in which -1 is all ones, and so above every position
  launch(gpu, number_entries, count, unsorted.data(), count);
  sort_pairs(gpu, reinterpret_cast<uint64_t*>(sorted), entries, reinterpret_cast<const uint64_t*>(positions),
             unsorted.data(), count, bits);
}

}  // namespace inlay::kernels::cuda
