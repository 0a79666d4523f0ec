// A stand-in for as much of cuSOLVER as the back end uses. It finds the other dtypes' routines by name.
#pragma once

#include <cublas_v2.h>

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN: the names are NVIDIA's

#define CUSOLVER_VER_MAJOR 0  // no real library has this version

enum cusolverStatus_t { CUSOLVER_STATUS_SUCCESS, CUSOLVER_STATUS_ALLOC_FAILED };
enum cusolverEigMode_t { CUSOLVER_EIG_MODE_NOVECTOR, CUSOLVER_EIG_MODE_VECTOR };
using cusolverDnHandle_t = struct cusolverDnContext*;
using cusolverDnParams_t = struct cusolverDnParams*;
using syevjInfo_t = struct syevjInfo*;
using gesvdjInfo_t = struct gesvdjInfo*;

extern "C" {
cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t* handle);
cusolverStatus_t cusolverDnSgetrf_bufferSize(cusolverDnHandle_t, int m, int n, float* a, int lda, int* size);
cusolverStatus_t cusolverDnSgetrf(cusolverDnHandle_t, int m, int n, float* a, int lda, float* work, int* pivots,
                                  int* info);
cusolverStatus_t cusolverDnSgetrs(cusolverDnHandle_t, cublasOperation_t form, int n, int sides, const float* a, int lda,
                                  const int* pivots, float* b, int ldb, int* info);
cusolverStatus_t cusolverDnSpotrf_bufferSize(cusolverDnHandle_t, cublasFillMode_t fill, int n, float* a, int lda,
                                             int* size);
cusolverStatus_t cusolverDnSpotrf(cusolverDnHandle_t, cublasFillMode_t fill, int n, float* a, int lda, float* work,
                                  int size, int* info);
cusolverStatus_t cusolverDnSgeqrf_bufferSize(cusolverDnHandle_t, int m, int n, float* a, int lda, int* size);
cusolverStatus_t cusolverDnSgeqrf(cusolverDnHandle_t, int m, int n, float* a, int lda, float* scales, float* work,
                                  int size, int* info);
cusolverStatus_t cusolverDnSorgqr_bufferSize(cusolverDnHandle_t, int m, int n, int k, const float* a, int lda,
                                             const float* scales, int* size);
cusolverStatus_t cusolverDnSorgqr(cusolverDnHandle_t, int m, int n, int k, float* a, int lda, const float* scales,
                                  float* work, int size, int* info);

cusolverStatus_t cusolverDnSpotrfBatched(cusolverDnHandle_t, cublasFillMode_t fill, int n, float** a, int lda,
                                         int* infos, int count);
cusolverStatus_t cusolverDnSsyevjBatched_bufferSize(cusolverDnHandle_t, cusolverEigMode_t job, cublasFillMode_t fill,
                                                    int n, const float* a, int lda, const float* values, int* size,
                                                    syevjInfo_t, int count);
cusolverStatus_t cusolverDnSsyevjBatched(cusolverDnHandle_t, cusolverEigMode_t job, cublasFillMode_t fill, int n,
                                         float* a, int lda, float* values, float* work, int size, int* infos,
                                         syevjInfo_t, int count);
cusolverStatus_t cusolverDnSgesvdjBatched_bufferSize(cusolverDnHandle_t, cusolverEigMode_t job, int m, int n,
                                                     const float* a, int lda, const float* values, const float* u,
                                                     int ldu, const float* v, int ldv, int* size, gesvdjInfo_t,
                                                     int count);
cusolverStatus_t cusolverDnSgesvdjBatched(cusolverDnHandle_t, cusolverEigMode_t job, int m, int n, float* a, int lda,
                                          float* values, float* u, int ldu, float* v, int ldv, float* work, int size,
                                          int* infos, gesvdjInfo_t, int count);

cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t* params);
cusolverStatus_t cusolverDnXsyevd_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t job,
                                             cublasFillMode_t fill, int64_t n, cudaDataType, const void* a, int64_t lda,
                                             cudaDataType, const void* values, cudaDataType, size_t* device_bytes,
                                             size_t* host_bytes);
cusolverStatus_t cusolverDnXsyevd(cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t job, cublasFillMode_t fill,
                                  int64_t n, cudaDataType, void* a, int64_t lda, cudaDataType, void* values,
                                  cudaDataType, void* device, size_t device_bytes, void* host, size_t host_bytes,
                                  int* info);
cusolverStatus_t cusolverDnXgesvd_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, signed char u_job,
                                             signed char vh_job, int64_t m, int64_t n, cudaDataType, const void* a,
                                             int64_t lda, cudaDataType, const void* values, cudaDataType, const void* u,
                                             int64_t ldu, cudaDataType, const void* vh, int64_t ldvh, cudaDataType,
                                             size_t* device_bytes, size_t* host_bytes);
cusolverStatus_t cusolverDnXgesvd(cusolverDnHandle_t, cusolverDnParams_t, signed char u_job, signed char vh_job,
                                  int64_t m, int64_t n, cudaDataType, void* a, int64_t lda, cudaDataType, void* values,
                                  cudaDataType, void* u, int64_t ldu, cudaDataType, void* vh, int64_t ldvh,
                                  cudaDataType, void* device, size_t device_bytes, void* host, size_t host_bytes,
                                  int* info);
}

// NOLINTEND
