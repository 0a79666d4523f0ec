// The routines of BLAS and LAPACK that the factorisations call, for elements of type T. Debian's OpenBLAS holds them,
// but has no header for most. Fortran takes each argument by address, as a reference does, and then the length of each
// string.
#pragma once

#include <string>
#include <type_traits>

#include "kernels/complex.h"
#include "kernels/cpu/products/blas.h"
#include "kernels/linalg.h"

namespace inlay::kernels::cpu {

template <class T>
using RealOf = std::conditional_t<std::is_same_v<T, float> || std::is_same_v<T, Complex<float>>, float, double>;

template <class T>
inline constexpr DType lapack_dtype = std::is_same_v<RealOf<T>, float> ? (is_complex_v<T> ? complex64 : float32)
                                                                       : (is_complex_v<T> ? complex128 : float64);

// Call them only during a BlasTurn.
template <class T>
struct Lapack {
  using Real = RealOf<T>;
  using Int = const int&;
  using Letter = const char&;
  using Length = size_t;

  using Gemm = void(Letter transa, Letter transb, Int m, Int n, Int k, const T& alpha, const T* a, Int lda, const T* b,
                    Int ldb, const T& beta, T* c, Int ldc, Length, Length);
  using Trsm = void(Letter side, Letter uplo, Letter trans, Letter diag, Int m, Int n, const T& alpha, const T* a,
                    Int lda, T* b, Int ldb, Length, Length, Length, Length);
  using Trsv = void(Letter uplo, Letter trans, Letter diag, Int n, const T* a, Int lda, T* x, Int incx, Length, Length,
                    Length);
  using Laset = void(Letter uplo, Int m, Int n, const T& alpha, const T& beta, T* a, Int lda, Length);
  using Laswp = void(Int n, T* a, Int lda, Int k1, Int k2, const int* ipiv, Int incx);
  using Getrf = void(Int m, Int n, T* a, Int lda, int* ipiv, int& info);
  using Getrs = void(Letter trans, Int n, Int nrhs, const T* a, Int lda, const int* ipiv, T* b, Int ldb, int& info,
                     Length);
  using Potrf = void(Letter uplo, Int n, T* a, Int lda, int& info, Length);
  using Geqrf = void(Int m, Int n, T* a, Int lda, T* tau, T* work, Int lwork, int& info);
  using Geqrt3 = void(Int m, Int n, T* a, Int lda, T* t, Int ldt, int& info);
  using Orgqr = void(Int m, Int n, Int k, T* a, Int lda, const T* tau, T* work, Int lwork, int& info);
  using Larft = void(Letter direct, Letter storev, Int n, Int k, const T* v, Int ldv, const T* tau, T* t, Int ldt,
                     Length, Length);
  using Larfb = void(Letter side, Letter trans, Letter direct, Letter storev, Int m, Int n, Int k, const T* v, Int ldv,
                     const T* t, Int ldt, T* c, Int ldc, T* work, Int ldwork, Length, Length, Length, Length);
  using Syevd = void(Letter jobz, Letter uplo, Int n, T* a, Int lda, Real* w, T* work, Int lwork, int* iwork,
                     Int liwork, int& info, Length, Length);
  using Heevd = void(Letter jobz, Letter uplo, Int n, T* a, Int lda, Real* w, T* work, Int lwork, Real* rwork,
                     Int lrwork, int* iwork, Int liwork, int& info, Length, Length);
  using RealGesdd = void(Letter jobz, Int m, Int n, T* a, Int lda, Real* s, T* u, Int ldu, T* vt, Int ldvt, T* work,
                         Int lwork, int* iwork, int& info, Length);
  using ComplexGesdd = void(Letter jobz, Int m, Int n, T* a, Int lda, Real* s, T* u, Int ldu, T* vt, Int ldvt, T* work,
                            Int lwork, Real* rwork, int* iwork, int& info, Length);
  using RealGeev = void(Letter jobvl, Letter jobvr, Int n, T* a, Int lda, T* wr, T* wi, T* vl, Int ldvl, T* vr,
                        Int ldvr, T* work, Int lwork, int& info, Length, Length);
  using ComplexGeev = void(Letter jobvl, Letter jobvr, Int n, T* a, Int lda, T* w, T* vl, Int ldvl, T* vr, Int ldvr,
                           T* work, Int lwork, Real* rwork, int& info, Length, Length);
  using Geev = std::conditional_t<is_complex_v<T>, ComplexGeev, RealGeev>;
  using Evd = std::conditional_t<is_complex_v<T>, Heevd, Syevd>;
  using Gesdd = std::conditional_t<is_complex_v<T>, ComplexGesdd, RealGesdd>;

  static constexpr char adjoint = is_complex_v<T> ? 'C' : 'T';

  static const Lapack& get() {
    static const Lapack routines;
    return routines;
  }

  template <class Prototype>
  static Prototype* find(const std::string& name) {
    return reinterpret_cast<Prototype*>(find_blas_routine(routine_letter(lapack_dtype<T>) + name + "_"));
  }

  Gemm* gemm = find<Gemm>("gemm");
  Trsm* trsm = find<Trsm>("trsm");
  Trsv* trsv = find<Trsv>("trsv");
  Laset* laset = find<Laset>("laset");
  Laswp* laswp = find<Laswp>("laswp");
  Getrf* getrf = find<Getrf>("getrf");
  Getrs* getrs = find<Getrs>("getrs");
  Potrf* potrf = find<Potrf>("potrf");
  Geqrf* geqrf = find<Geqrf>("geqrf");
  Geqrt3* geqrt3 = find<Geqrt3>("geqrt3");
  Orgqr* orgqr = find<Orgqr>(is_complex_v<T> ? "ungqr" : "orgqr");
  Larft* larft = find<Larft>("larft");
  Larfb* larfb = find<Larfb>("larfb");
  Evd* evd = find<Evd>(is_complex_v<T> ? "heevd" : "syevd");
  Geev* geev = find<Geev>("geev");
  Gesdd* gesdd = find<Gesdd>("gesdd");
};

// Calls body(the routines for this dtype).
template <class Body>
void with_lapack(DType dtype, const Body& body) {
  switch (dtype) {
    case float32: body(Lapack<float>::get()); break;
    case float64: body(Lapack<double>::get()); break;
    case complex64: body(Lapack<Complex<float>>::get()); break;
    default: body(Lapack<Complex<double>>::get());
  }
}

// An element of one matrix of a batch.
template <class T>
T* element(const Matrices& a, int64_t index, int64_t row = 0, int64_t column = 0) {
  return reinterpret_cast<T*>(a.at(index, row, column));
}

}  // namespace inlay::kernels::cpu
