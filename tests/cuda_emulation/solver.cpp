// The stand-ins for cuSOLVER and for cuBLAS's trsm: LAPACK on copies in host memory. They check that every array is
// as large as the real routines need, and on the right GPU.
#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "emulation.h"
#include "kernels/linalg.h"
#include "kernels/number.h"

using emulation::fail;
using inlay::DType;
using inlay::kernels::real_dtype;

namespace {

constexpr int asked_for = 77;  // elements of working memory

enum class Use { read, written, both };

class OnHost {
 public:
  OnHost(const void* device, int64_t elements, DType dtype, Use use)
      : device_(const_cast<void*>(device)), bytes_(device != nullptr ? elements * element_size(dtype) : 0), use_(use) {
    if (use == Use::written || bytes_.empty()) return;
    const emulation::AsDevice as_device;
    emulation::touch(device_, bytes_.size(), false);
    std::memcpy(bytes_.data(), device_, bytes_.size());
  }
  OnHost(const OnHost&) = delete;
  OnHost& operator=(const OnHost&) = delete;
  ~OnHost() {
    if (use_ == Use::read || bytes_.empty()) return;
    const emulation::AsDevice as_device;
    emulation::touch(device_, bytes_.size(), true);
    std::memcpy(device_, bytes_.data(), bytes_.size());
  }

  const void* address() const { return bytes_.data(); }

 private:
  void* device_;
  std::vector<std::byte> bytes_;
  Use use_;
};

const void* address_of(const OnHost& copy) { return copy.address(); }
const void* address_of(const int& number) { return &number; }
const void* address_of(const char& letter) { return &letter; }
const void* address_of(const void* memory) { return memory; }

template <class>
using Address = const void*;

template <class... Arguments>
int call(DType dtype, const char* name, const Arguments&... arguments) {
  static void* const library = dlopen(INLAY_OPENBLAS, RTLD_NOW);
  void* routine = dlsym(library, (inlay::kernels::routine_letter(dtype) + std::string(name) + "_").c_str());
  if (routine == nullptr) fail("LAPACK is missing");
  reinterpret_cast<void (*)(Address<Arguments>..., size_t, size_t, size_t, size_t)>(routine)(address_of(arguments)...,
                                                                                             1, 1, 1, 1);
  return 0;
}

void require_workspace(const void* work, int size, DType dtype) {
  if (size < asked_for) fail("too little working memory was named");
  const OnHost scribbled(work, asked_for, dtype, Use::written);
}

// Ample for any routine on such a matrix.
struct Room {
  Room(int m, int n) : size(64 + 64 * (m + n)), bytes(16 * static_cast<size_t>(size)) {}
  const void* data() const { return bytes.data(); }

  int size;
  std::vector<std::byte> bytes;
};

OnHost info_at(int* info) { return {info, 1, inlay::int32, Use::written}; }
OnHost matrix(const void* a, int leading, int columns, DType dtype, Use use) {
  return {a, int64_t{leading} * columns, dtype, use};
}

int getrf(DType dtype, int m, int n, void* a, int lda, void* work, int* pivots, int* info) {
  require_workspace(work, asked_for, dtype);
  return call(dtype, "getrf", m, n, matrix(a, lda, n, dtype, Use::both), lda,
              OnHost(pivots, std::min(m, n), inlay::int32, Use::written), info_at(info));
}

int getrs(DType dtype, int form, int n, int sides, void* a, int lda, int* pivots, void* b, int ldb, int* info) {
  return call(dtype, "getrs", "NT"[form], n, sides, matrix(a, lda, n, dtype, Use::read), lda,
              OnHost(pivots, n, inlay::int32, Use::read), matrix(b, ldb, sides, dtype, Use::both), ldb, info_at(info));
}

int trsm(DType dtype, int side, int fill, int form, int diagonal, int m, int n, const void* alpha, void* a, int lda,
         void* b, int ldb) {
  return call(dtype, "trsm", "LR"[side], "LU"[fill], "NT"[form], "NU"[diagonal], m, n, alpha,
              matrix(a, lda, m, dtype, Use::read), lda, matrix(b, ldb, n, dtype, Use::both), ldb);
}

int potrf(DType dtype, int fill, int n, void* a, int lda, void* work, int size, int* info) {
  require_workspace(work, size, dtype);
  return call(dtype, "potrf", "LU"[fill], n, matrix(a, lda, n, dtype, Use::both), lda, info_at(info));
}

int geqrf(DType dtype, int m, int n, void* a, int lda, void* scales, void* work, int size, int* info) {
  require_workspace(work, size, dtype);
  const Room room(m, n);
  return call(dtype, "geqrf", m, n, matrix(a, lda, n, dtype, Use::both), lda,
              OnHost(scales, std::min(m, n), dtype, Use::written), room.data(), room.size, info_at(info));
}

int orgqr(DType dtype, int m, int n, int k, void* a, int lda, void* scales, void* work, int size, int* info) {
  if (m < n || n < k) fail("orgqr needs m >= n >= k");
  require_workspace(work, size, dtype);
  const Room room(m, n);
  return call(dtype, is_complex(dtype) ? "ungqr" : "orgqr", m, n, k, matrix(a, lda, n, dtype, Use::both), lda,
              OnHost(scales, k, dtype, Use::read), room.data(), room.size, info_at(info));
}

int syevd(DType dtype, int job, int fill, int n, void* a, int lda, void* values, int* info) {
  const Room room(n, n);
  const Room reals(n, n);
  const OnHost vectors = matrix(a, lda, n, dtype, Use::both);
  const OnHost found(values, n, real_dtype(dtype), Use::written);
  if (!is_complex(dtype))
    return call(dtype, "syev", "NV"[job], "LU"[fill], n, vectors, lda, found, room.data(), room.size, info_at(info));
  return call(dtype, "heev", "NV"[job], "LU"[fill], n, vectors, lda, found, room.data(), room.size, reals.data(),
              info_at(info));
}

int gesvd(DType dtype, char u_job, char vh_job, int m, int n, void* a, int lda, void* values, void* u, int ldu,
          void* vh, int ldvh, int* info) {
  if (m < n) fail("cuSOLVER's gesvd takes no wide matrix");
  const Room room(m, n);
  const Room reals(m, n);
  const OnHost given = matrix(a, lda, n, dtype, Use::both);
  const OnHost found(values, n, real_dtype(dtype), Use::written);
  const OnHost left = matrix(u, ldu, u_job == 'A' ? m : n, dtype, Use::written);
  const OnHost right = matrix(vh, ldvh, n, dtype, Use::written);
  if (!is_complex(dtype))
    return call(dtype, "gesvd", u_job, vh_job, m, n, given, lda, found, left, ldu, right, ldvh, room.data(), room.size,
                info_at(info));
  return call(dtype, "gesvd", u_job, vh_job, m, n, given, lda, found, left, ldu, right, ldvh, room.data(), room.size,
              reals.data(), info_at(info));
}

// A handle of either library starts with the number of its GPU.
template <DType Type, auto Routine>
struct Exported;
template <DType Type, class... Parameters, int (*Routine)(DType, Parameters...)>
struct Exported<Type, Routine> {
  static int run(const int* handle, Parameters... arguments) {
    if (*handle != emulation::current_device()) fail("a handle is for another GPU");
    return Routine(Type, arguments...);
  }
};

// Each is asked how much working memory a routine needs, after so many arguments that it does not look at.
int ask_4(DType /*dtype*/, int /*m*/, int /*n*/, void* /*a*/, int /*lda*/, int* size) {
  *size = asked_for;
  return 0;
}
int ask_6(DType dtype, int m, int n, int /*k*/, void* a, int lda, void* /*list*/, int* size) {
  return ask_4(dtype, m, n, a, lda, size);
}

// ---- The 64-bit API. The 32-bit forms of its routines are left out, since their count of working memory wraps ----

using DataType = int;  // a cudaDataType; the stand-in has them in the order of DType, from float16

// As in cuSOLVER, it grows with the square of the rows, so 50,000 of them need more than an int can count.
size_t wide_workspace(int64_t rows) { return asked_for + rows * rows; }

int ask_wide(int64_t rows, size_t* device_bytes, size_t* host_bytes) {
  *device_bytes = wide_workspace(rows);
  *host_bytes = asked_for;
  return 0;
}

struct WideCall {
  const int* handle;
  DataType matrices;
  DataType values;
  int64_t rows;
  void* device;
  size_t device_bytes;
  void* host;
  size_t host_bytes;

  DType checked_dtype() const {
    const auto dtype_of = [](DataType type) { return static_cast<DType>(static_cast<int>(inlay::float16) + type); };
    if (*handle != emulation::current_device()) fail("a handle is for another GPU");
    if (dtype_of(values) != real_dtype(dtype_of(matrices))) fail("the values have the wrong type");
    if (device_bytes < wide_workspace(rows) || host_bytes < asked_for) fail("too little working memory was named");
    std::memset(host, 0xff, host_bytes);
    const emulation::AsDevice as_device;
    emulation::touch(device, device_bytes, true);
    return dtype_of(matrices);
  }
};

}  // namespace

// NOLINTBEGIN: the names are NVIDIA's, and each is resolved to its function as the module loads
#define EXPORT(name, dtype, function)                                                                      \
  static void* resolve_##name() { return reinterpret_cast<void*>(Exported<inlay::dtype, function>::run); } \
  [[gnu::ifunc("resolve_" #name), gnu::visibility("default")]] void name();
#define EXPORT_ALL(L, dtype, q_name)                    \
  EXPORT(cublas##L##trsm_v2, dtype, trsm)               \
  EXPORT(cusolverDn##L##getrf, dtype, getrf)            \
  EXPORT(cusolverDn##L##getrs, dtype, getrs)            \
  EXPORT(cusolverDn##L##potrf, dtype, potrf)            \
  EXPORT(cusolverDn##L##geqrf, dtype, geqrf)            \
  EXPORT(cusolverDn##L##q_name, dtype, orgqr)           \
  EXPORT(cusolverDn##L##getrf_bufferSize, dtype, ask_4) \
  EXPORT(cusolverDn##L##potrf_bufferSize, dtype, ask_4) \
  EXPORT(cusolverDn##L##geqrf_bufferSize, dtype, ask_4) \
  EXPORT(cusolverDn##L##q_name##_bufferSize, dtype, ask_6)

extern "C" {
EXPORT_ALL(S, float32, orgqr)
EXPORT_ALL(D, float64, orgqr)
EXPORT_ALL(C, complex64, ungqr)
EXPORT_ALL(Z, complex128, ungqr)

#pragma GCC visibility push(default)
int cusolverDnCreate(int** handle) {
  *handle = new int(emulation::current_device());
  return 0;
}
int cusolverDnCreateParams(int** params) { return cusolverDnCreate(params); }

int cusolverDnXsyevd_bufferSize(int*, int*, int, int, int64_t n, DataType, void*, int64_t, DataType, void*, DataType,
                                size_t* device_bytes, size_t* host_bytes) {
  return ask_wide(n, device_bytes, host_bytes);
}
int cusolverDnXsyevd(int* handle, int*, int job, int fill, int64_t n, DataType type, void* a, int64_t lda,
                     DataType of_values, void* values, DataType computed, void* device, size_t device_bytes, void* host,
                     size_t host_bytes, int* info) {
  if (computed != type) fail("syevd computes in the type of its matrix");
  const WideCall wide = {handle, type, of_values, n, device, device_bytes, host, host_bytes};
  return syevd(wide.checked_dtype(), job, fill, n, a, lda, values, info);
}

int cusolverDnXgesvd_bufferSize(int*, int*, char, char, int64_t m, int64_t, DataType, void*, int64_t, DataType, void*,
                                DataType, void*, int64_t, DataType, void*, int64_t, DataType, size_t* device_bytes,
                                size_t* host_bytes) {
  return ask_wide(m, device_bytes, host_bytes);
}
int cusolverDnXgesvd(int* handle, int*, char u_job, char vh_job, int64_t m, int64_t n, DataType type, void* a,
                     int64_t lda, DataType of_values, void* values, DataType of_u, void* u, int64_t ldu, DataType of_vh,
                     void* vh, int64_t ldvh, DataType computed, void* device, size_t device_bytes, void* host,
                     size_t host_bytes, int* info) {
  if (of_u != type || of_vh != type || computed != type) fail("gesvd takes one type for all its matrices");
  const WideCall wide = {handle, type, of_values, m, device, device_bytes, host, host_bytes};
  return gesvd(wide.checked_dtype(), u_job, vh_job, m, n, a, lda, values, u, ldu, vh, ldvh, info);
}
#pragma GCC visibility pop
}
// NOLINTEND
