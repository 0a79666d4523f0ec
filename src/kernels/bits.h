// What all code that serves both the host and a GPU needs.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __CUDACC__
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#define INLAY_HD __host__ __device__ __forceinline__
#else
#define INLAY_HD [[gnu::always_inline]] inline
#endif

namespace inlay::kernels {

template <class To, class From>
INLAY_HD To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

}  // namespace inlay::kernels
