// A stand-in for as much of cuFFT as the back end uses.
#pragma once

#include <cstddef>

// NOLINTBEGIN: the names are NVIDIA's

#define CUFFT_VER_MAJOR 0  // no real library has this version
#define CUFFT_FORWARD -1
#define CUFFT_INVERSE 1

enum cufftResult { CUFFT_SUCCESS, CUFFT_ALLOC_FAILED, CUFFT_INVALID_SIZE, CUFFT_NOT_SUPPORTED };
enum cufftType { CUFFT_R2C, CUFFT_C2R, CUFFT_C2C, CUFFT_D2Z, CUFFT_Z2D, CUFFT_Z2Z };
using cufftHandle = int;

#pragma GCC visibility push(default)
extern "C" {
cufftResult cufftCreate(cufftHandle* handle);
cufftResult cufftDestroy(cufftHandle handle);
cufftResult cufftSetAutoAllocation(cufftHandle handle, int is_on);
cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long* lengths, long long* in_sizes,
                                long long in_stride, long long in_pitch, long long* out_sizes, long long out_stride,
                                long long out_pitch, cufftType type, long long rows, size_t* work_bytes);
cufftResult cufftSetWorkArea(cufftHandle handle, void* work);
cufftResult cufftXtExec(cufftHandle handle, void* in, void* out, int direction);
}
#pragma GCC visibility pop

// NOLINTEND
