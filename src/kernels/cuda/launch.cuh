// Starting a kernel, and what its threads do together.
#pragma once

#include "kernels/cuda/gpu.h"
#include "kernels/functors.h"

namespace inlay::kernels::cuda {

inline constexpr int warp_size = 32;
inline constexpr int block_shift = 8;
inline constexpr int block_size = 1 << block_shift;
inline constexpr unsigned whole_warp = 0xffffffff;

INLAY_HD int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Queues at least `threads` threads, in blocks of block_size.
template <class... Parameters, class... Arguments>
void launch(Gpu& gpu, void (*kernel)(Parameters...), int64_t threads, const Arguments&... arguments) {
  static_assert((sizeof(Parameters) + ...) <= 4000, "CUDA passes a kernel at most 4 KB");
  if (threads == 0) return;
  const int64_t blocks = ceil_div(threads, block_size);
  if (blocks > INT32_MAX)
    throw Error("an op of " + std::to_string(threads) + " steps is too large for a GPU; split it");
  cudaLaunchConfig_t config = {};
  config.gridDim = static_cast<unsigned>(blocks);
  config.blockDim = block_size;
  config.stream = stream();
  const InContext here(gpu.context());
  gpu.queued(cudaLaunchKernelEx(&config, kernel, arguments...));
}

// The threads for a kernel that strides over `count` steps: enough to fill any GPU.
inline int64_t striding_threads(int64_t count) { return count < (1 << 19) ? count : 1 << 19; }

__device__ inline int64_t thread_index() { return int64_t{blockIdx.x} * block_size + threadIdx.x; }
__device__ inline int64_t thread_count() { return int64_t{gridDim.x} * block_size; }
__device__ inline int lane_index() { return static_cast<int>(threadIdx.x % warp_size); }

// The value of the lane whose number differs from this one's in the bit `distance`.
template <class T>
__device__ T exchange(T value, int distance) {
  if constexpr (std::is_arithmetic_v<T>) {
    return __shfl_xor_sync(whole_warp, value, distance);
  } else {
    uint32_t words[sizeof(T) / 4];
    memcpy(words, &value, sizeof value);
    for (uint32_t& word : words) word = __shfl_xor_sync(whole_warp, word, distance);
    memcpy(&value, words, sizeof value);
    return value;
  }
}

// Combines the values of each group of adjacent threads in a fixed order, and gives all of them the result. A group is
// a power of two. Every thread of the block must call this.
template <class Combine, class T>
__device__ T across_group(T value, int group) {
#pragma unroll
  for (int distance = 1; distance < warp_size; distance *= 2) {
    if (distance < group) value = Combine::apply(value, exchange(value, distance));
  }
  if (group <= warp_size) return value;

  __shared__ T warps[block_size / warp_size];
  __syncthreads();  // an earlier call may still be reading
  if (lane_index() == 0) warps[threadIdx.x / warp_size] = value;
  __syncthreads();
  const unsigned first = (threadIdx.x & ~(group - 1)) / warp_size;
  value = warps[first];
#pragma unroll 1
  for (int warp = 1; warp < group / warp_size; ++warp) value = Combine::apply(value, warps[first + warp]);
  return value;
}

template <class T>
T* data_or_null(const View* view) {
  return view != nullptr ? view->as<T>() : nullptr;
}

// Calls f with a value of the element type, if its kind is one of `Kinds` and it is not for storage only.
template <unsigned Kinds, class F>
void with_type_of_kind(DType type, F&& f) {
  with_type(type, [&]<class T>(T tag) {
    if constexpr ((kind_of_v<T> & Kinds) != 0 && !is_storage_only_v<T>) f(tag);
  });
}

}  // namespace inlay::kernels::cuda
