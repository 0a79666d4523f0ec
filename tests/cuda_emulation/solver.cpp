// The stand-ins for cuSOLVER and for cuBLAS's solvers: LAPACK on copies in host memory. They check that every array
// is as large as the real routines need, and on the right GPU.
#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <string>
#include <vector>

#include "emulation.h"
#include "kernels/complex.h"
#include "kernels/linalg.h"
#include "kernels/number.h"

using emulation::fail;
using inlay::DType;
using inlay::kernels::load_as, inlay::kernels::real_dtype, inlay::kernels::store_as;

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
  std::byte* at(int64_t index, DType dtype) { return &bytes_.at(index * element_size(dtype)); }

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

// ---- Batches ----

using Wide = inlay::kernels::Complex<double>;

std::byte* nth(const void* first, int64_t elements, DType dtype) {
  return static_cast<std::byte*>(const_cast<void*>(first)) + elements * element_size(dtype);
}

// A list is in the GPU's memory. Matrices that are written must not overlap.
std::vector<void*> listed(const void* list, int count, int64_t written_elements, DType dtype) {
  if (count < 1 || count > 65535) fail("a batch is empty, or longer than a grid's third axis");
  std::vector<void*> matrices(count);
  std::memcpy(matrices.data(), OnHost(list, count, inlay::int64, Use::read).address(), count * sizeof(void*));
  std::vector<void*> sorted = matrices;
  std::ranges::sort(sorted);
  for (int i = 0; i < count; ++i) {
    if (reinterpret_cast<uintptr_t>(sorted[i]) % element_size(dtype) != 0) fail("a matrix is misaligned", sorted[i]);
    if (i > 0 && nth(sorted[i - 1], written_elements, dtype) > sorted[i]) fail("matrices overlap", sorted[i]);
  }
  return matrices;
}

// For the usual routines above, where the batched one has no such arguments.
struct Spare {
  Spare() = default;
  Spare(const Spare&) = delete;
  Spare& operator=(const Spare&) = delete;
  ~Spare() { emulation::release(work); }

  void* work = emulation::allocate(emulation::current_device(), size_t{16} * 32 * 32);
  int* info = static_cast<int*>(work);
};

int getrf_batched(DType dtype, int n, void* a, int lda, int* pivots, int* infos, int count) {
  if (pivots == nullptr) fail("getrfBatched would not exchange rows");
  const Spare spare;
  for (void* each : listed(a, count, int64_t{lda} * n, dtype)) {
    getrf(dtype, n, n, each, lda, spare.work, pivots, infos++);
    pivots += n;
  }
  return 0;
}

// Here and in geqrfBatched, `info` is one number on the host, so writing it faults if it is the GPU's.
int getrs_batched(DType dtype, int form, int n, int sides, void* a, int lda, int* pivots, void* b, int ldb, int* info,
                  int count) {
  const Spare spare;
  const std::vector<void*> factors = listed(a, count, 0, dtype);
  const std::vector<void*> solutions = listed(b, count, int64_t{ldb} * sides, dtype);
  for (int i = 0; i < count; ++i)
    getrs(dtype, form, n, sides, factors[i], lda, pivots + int64_t{i} * n, solutions[i], ldb, spare.info);
  *info = 0;
  return 0;
}

int trsm_batched(DType dtype, int side, int fill, int form, int diagonal, int m, int n, const void* alpha, void* a,
                 int lda, void* b, int ldb, int count) {
  const std::vector<void*> triangles = listed(a, count, 0, dtype);
  const std::vector<void*> solutions = listed(b, count, int64_t{ldb} * n, dtype);
  for (int i = 0; i < count; ++i)
    trsm(dtype, side, fill, form, diagonal, m, n, alpha, triangles[i], lda, solutions[i], ldb);
  return 0;
}

int potrf_batched(DType dtype, int fill, int n, void* a, int lda, int* infos, int count) {
  if (fill != 0) fail("only the lower triangle is emulated");
  const Spare spare;
  for (void* each : listed(a, count, int64_t{lda} * n, dtype)) {
    potrf(dtype, fill, n, each, lda, spare.work, asked_for, infos++);
    // The other triangle is its working memory.
    OnHost factor = matrix(each, lda, n, dtype, Use::both);
    for (int64_t column = 1; column < n; ++column)
      std::memset(factor.at(column * lda, dtype), 0xff, column * element_size(dtype));
  }
  return 0;
}

int geqrf_batched(DType dtype, int m, int n, void* a, int lda, void* scales, int* info, int count) {
  const Spare spare;
  const std::vector<void*> matrices = listed(a, count, int64_t{lda} * n, dtype);
  const std::vector<void*> lists = listed(scales, count, std::min(m, n), dtype);
  for (int i = 0; i < count; ++i) geqrf(dtype, m, n, matrices[i], lda, lists[i], spare.work, asked_for, spare.info);
  *info = 0;
  return 0;
}

// As in cuSOLVER, it wraps for a batch of two million.
int jacobi_workspace(int count) { return asked_for + 1049 * count; }

void require_jacobi_workspace(DType dtype, void* work, int size, const int* settings, int count) {
  if (settings == nullptr || count < 1 || size < jacobi_workspace(count))
    fail("a Jacobi routine's arguments are wrong");
  const emulation::AsDevice as_device;
  emulation::touch(work, jacobi_workspace(count) * element_size(dtype), true);
}

// The real ones are not documented to scale a matrix, so these refuse one whose norm would leave a float's range.
void require_moderate(DType dtype, void* a, int lda, int n) {
  OnHost given = matrix(a, lda, n, dtype, Use::read);
  double squares = 0;
  for (int i = 0; i < lda * n; ++i) {
    const auto x = load_as<Wide>(given.at(i, dtype), dtype);
    squares += x.re * x.re + x.im * x.im;
  }
  if (squares > 1e30 || (squares > 0 && squares < 1e-30)) fail("a Jacobi routine was given an extreme matrix");
}

// Spoils the results for the last matrix, and says that it did not converge.
void pretend_failure(DType dtype, void* values, int* infos, int count) {
  if (!emulation::pretends("failing_jacobi")) return;
  store_as(info_at(infos + count - 1).at(0, inlay::int32), inlay::int32, 33);
  store_as(OnHost(values, 1, real_dtype(dtype), Use::written).at(0, dtype), real_dtype(dtype), NAN);
}

int ask_syevj(DType /*dtype*/, int /*job*/, int /*fill*/, int /*n*/, void* /*a*/, int /*lda*/, void* /*values*/,
              int* size, int* /*settings*/, int count) {
  *size = jacobi_workspace(count);
  return 0;
}

int syevj_batched(DType dtype, int job, int fill, int n, void* a, int lda, void* values, void* work, int size,
                  int* infos, int* settings, int count) {
  require_jacobi_workspace(dtype, work, size, settings, count);
  void* own_values = values;
  for (int64_t i = 0; i < count; ++i) {
    own_values = nth(values, i * n, real_dtype(dtype));
    require_moderate(dtype, nth(a, i * lda * n, dtype), lda, n);
    syevd(dtype, job, fill, n, nth(a, i * lda * n, dtype), lda, own_values, infos + i);
  }
  pretend_failure(dtype, own_values, infos, count);
  return 0;
}

int ask_gesvdj(DType /*dtype*/, int /*job*/, int /*m*/, int /*n*/, void* /*a*/, int /*lda*/, void* /*values*/,
               void* /*u*/, int /*ldu*/, void* /*v*/, int /*ldv*/, int* size, int* /*settings*/, int count) {
  *size = jacobi_workspace(count);
  return 0;
}

// It gives all of U, and V where gesvd gives V's adjoint.
int gesvdj_batched(DType dtype, int /*job*/, int m, int n, void* a, int lda, void* values, void* u, int ldu, void* v,
                   int ldv, void* work, int size, int* infos, int* settings, int count) {
  if (m > 32 || n > 32) fail("gesvdjBatched takes no side over 32");
  if (u == nullptr || v == nullptr || lda < m || ldu < m || ldv < n) fail("gesvdjBatched has too little room");
  require_jacobi_workspace(dtype, work, size, settings, count);
  const Spare spare;
  void* own_values = values;
  for (int64_t i = 0; i < count; ++i) {
    own_values = nth(values, i * n, real_dtype(dtype));
    require_moderate(dtype, nth(a, i * lda * n, dtype), lda, n);
    gesvd(dtype, 'A', 'A', m, n, nth(a, i * lda * n, dtype), lda, own_values, nth(u, i * ldu * m, dtype), ldu,
          spare.work, n, infos + i);
    OnHost adjoint = matrix(spare.work, n, n, dtype, Use::read);
    OnHost right = matrix(nth(v, i * ldv * n, dtype), ldv, n, dtype, Use::written);
    for (int place = 0; place < n * n; ++place) {
      const auto x = load_as<Wide>(adjoint.at(place, dtype), dtype);
      store_as(right.at(place % n * ldv + place / n, dtype), dtype, Wide{x.re, -x.im});
    }
  }
  pretend_failure(dtype, own_values, infos, count);
  return 0;
}

void count_call() { ++std::atomic_ref(emulation::counts().solver_calls); }

// A handle of either library starts with the number of its GPU.
template <DType Type, auto Routine>
struct Exported;
template <DType Type, class... Parameters, int (*Routine)(DType, Parameters...)>
struct Exported<Type, Routine> {
  static int run(const int* handle, Parameters... arguments) {
    if (*handle != emulation::current_device()) fail("a handle is for another GPU");
    count_call();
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
    count_call();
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

#define EXPORT_BATCHED(L, dtype, eigh_name)                       \
  EXPORT(cublas##L##getrfBatched, dtype, getrf_batched)           \
  EXPORT(cublas##L##getrsBatched, dtype, getrs_batched)           \
  EXPORT(cublas##L##trsmBatched, dtype, trsm_batched)             \
  EXPORT(cublas##L##geqrfBatched, dtype, geqrf_batched)           \
  EXPORT(cusolverDn##L##potrfBatched, dtype, potrf_batched)       \
  EXPORT(cusolverDn##L##eigh_name, dtype, syevj_batched)          \
  EXPORT(cusolverDn##L##gesvdjBatched, dtype, gesvdj_batched)     \
  EXPORT(cusolverDn##L##eigh_name##_bufferSize, dtype, ask_syevj) \
  EXPORT(cusolverDn##L##gesvdjBatched_bufferSize, dtype, ask_gesvdj)

extern "C" {
EXPORT_BATCHED(S, float32, syevjBatched)
EXPORT_BATCHED(D, float64, syevjBatched)
EXPORT_BATCHED(C, complex64, heevjBatched)
EXPORT_BATCHED(Z, complex128, heevjBatched)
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
int cusolverDnCreateSyevjInfo(int** settings) { return cusolverDnCreate(settings); }
int cusolverDnCreateGesvdjInfo(int** settings) { return cusolverDnCreate(settings); }
int cusolverDnDestroySyevjInfo(int* settings) {
  delete settings;
  return 0;
}
int cusolverDnDestroyGesvdjInfo(int* settings) { return cusolverDnDestroySyevjInfo(settings); }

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
