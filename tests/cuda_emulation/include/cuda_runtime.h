// A stand-in for as much of CUDA's runtime and language as the back end uses. Work is done when it is queued.
#pragma once

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "../emulation.h"

// NOLINTBEGIN: the names are CUDA's

#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __shared__ static
#define threadIdx (emulation::thread_in_block())
#define blockIdx (emulation::block_in_grid())
#define CUDART_VERSION 0

// ---- In kernels ----

// Not a macro, since a launch has a field of this name.
inline constexpr struct {
  struct {
    operator unsigned() const { return emulation::blocks_in_grid().x; }
  } x;
} gridDim = {};

inline void __syncthreads() { emulation::barrier(); }
inline int __syncthreads_or(int vote) { return emulation::barrier_with_vote(vote != 0); }
inline void __threadfence() {}
inline void __threadfence_system() {}
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline uint64_t __umul64hi(uint64_t a, uint64_t b) { return static_cast<__uint128_t>(a) * b >> 64; }

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  unsigned result = 0;
  for (int k = 0; k < 4; ++k) result |= ((uint64_t{high} << 32 | low) >> 8 * (selectors >> 4 * k & 7) & 0xff) << 8 * k;
  return result;
}

template <class T>
T __shfl_sync(unsigned mask, T value, int lane) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof value);
  bits = emulation::value_of_lane(mask, bits, lane);
  std::memcpy(&value, &bits, sizeof value);
  return value;
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int distance) {
  return __shfl_sync(mask, value, static_cast<int>(threadIdx.x % 32) ^ distance);
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, int distance) {
  return __shfl_sync(mask, value, static_cast<int>(threadIdx.x % 32) - distance);
}
inline unsigned __match_any_sync(unsigned mask, long long value) { return emulation::lanes_with_value(mask, value); }
inline unsigned __ballot_sync(unsigned mask, bool vote) { return __match_any_sync(mask, vote) ^ (vote ? 0 : mask); }

template <class T>
T atomicExch(T* at, T value) {
  return std::exchange(*at, value);
}
template <class T>
T atomicMax(T* at, T value) {
  return std::exchange(*at, std::max(*at, value));
}
template <class T>
T atomicCAS(T* at, T expected, T value) {
  return std::exchange(*at, *at == expected ? value : *at);
}
inline unsigned atomicInc(unsigned* at, unsigned last) { return std::exchange(*at, *at >= last ? 0 : *at + 1); }

// ---- On the host ----

enum cudaError_t {
  cudaSuccess,
  cudaErrorMemoryAllocation,
  cudaErrorInsufficientDriver,
  cudaErrorNoDevice,
  cudaErrorInvalidResourceHandle,
  cudaErrorNoKernelImageForDevice,
  cudaErrorUnsupportedPtxVersion
};
enum cudaDeviceAttr { cudaDevAttrMemoryPoolsSupported };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice };
enum cudaMemPoolAttr {
  cudaMemPoolAttrReleaseThreshold,
  cudaMemPoolAttrReservedMemCurrent,
  cudaMemPoolAttrUsedMemCurrent
};
using cudaStream_t = struct Stream*;
#define cudaStreamLegacy (reinterpret_cast<cudaStream_t>(1))
enum { cudaEventDisableTiming, cudaStreamNonBlocking };
enum { cudaMemAllocationTypePinned, cudaMemLocationTypeDevice, cudaHostAllocMapped };

struct cudaMemPoolProps {
  int allocType;
  struct {
    int type;
    int id;
  } location;
};
struct cudaDeviceProp {
  const char* name;
  int major;
  int minor;
};
struct cudaLaunchConfig_t {
  unsigned gridDim;
  unsigned blockDim;
  cudaStream_t stream;
};
using cudaMemPool_t = struct Pool*;
using cudaEvent_t = struct Event*;

const char* cudaGetErrorString(cudaError_t status);
cudaError_t cudaGetLastError();
cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
cudaError_t cudaSetDevice(int device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaMemGetInfo(size_t* free_bytes, size_t* total_bytes);
cudaError_t cudaMemPoolCreate(cudaMemPool_t* pool, const cudaMemPoolProps* properties);
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, void* value);
cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, int64_t* value);
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t kept);
cudaError_t cudaMallocFromPoolAsync(void** block, size_t bytes, cudaMemPool_t pool, cudaStream_t stream);
cudaError_t cudaMalloc(void** block, size_t bytes);
cudaError_t cudaFree(void* block);
cudaError_t cudaFreeAsync(void* block, cudaStream_t stream);
cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t stream);
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaDeviceSynchronize();
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaDeviceGetPCIBusId(char* text, int length, int device);
cudaError_t cudaEventCreate(cudaEvent_t* event);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaEventSynchronize(cudaEvent_t event);
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t from, cudaEvent_t to);
cudaError_t cudaEventDestroy(cudaEvent_t event);

template <class T>
cudaError_t cudaMalloc(T** block, size_t bytes) {
  return cudaMalloc(reinterpret_cast<void**>(block), bytes);
}
template <class T>
cudaError_t cudaHostAlloc(T** block, size_t bytes, unsigned /*flags*/) {
  *block = static_cast<T*>(operator new(bytes));
  emulation::map_to_devices(*block, bytes);
  return cudaSuccess;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  if (emulation::pretends("old_driver")) return cudaErrorUnsupportedPtxVersion;
  const auto call = [kernel, ... parameters = Parameters(arguments)] { kernel(parameters...); };
  const auto run = [](const void* closure) { (*static_cast<decltype(&call)>(closure))(); };
  emulation::run_grid(config->gridDim, config->blockDim, {run, &call, sizeof call});
  return cudaSuccess;
}

// NOLINTEND
