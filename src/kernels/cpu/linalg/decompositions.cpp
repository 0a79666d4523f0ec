// QR, eigenvalues and singular values.
#include "kernels/cpu/linalg/kernels.h"
#include "kernels/cpu/linalg/lapack.h"
#include "kernels/cpu/linalg/panels.h"

namespace inlay::kernels::cpu {

void CpuLinalg::householder(const Matrices& a, std::byte* scales) {
  if (suits_panels(a)) {
    householder_by_panels(a, scales);
    return;
  }
  with_lapack(a.dtype, [&]<class T>(const Lapack<T>& lapack) {
    for_each_matrix<T>(a, {.elements = a.columns}, [&](int64_t index, const Workspace<T>& space) {
      int bad_argument = 0;
      T* own_scales = reinterpret_cast<T*>(scales) + index * a.shorter_side();
      lapack.geqrf(a.rows, a.columns, element<T>(a, index), a.rows, own_scales, space.work, space.elements,
                   bad_argument);
    });
  });
}

void CpuLinalg::form_q(const Matrices& q, const std::byte* scales, int reflectors) {
  if (suits_panels(q)) {
    form_q_by_panels(q, scales, reflectors);
    return;
  }
  with_lapack(q.dtype, [&]<class T>(const Lapack<T>& lapack) {
    for_each_matrix<T>(q, {}, [&](int64_t index, const Workspace<T>& space) {
      int bad_argument = 0;
      const T* own_scales = reinterpret_cast<const T*>(scales) + index * reflectors;
      lapack.orgqr(q.rows, q.columns, reflectors, element<T>(q, index), q.rows, own_scales, space.work, space.elements,
                   bad_argument);
    });
  });
}

void CpuLinalg::eigh(const Matrices& a, std::byte* values, bool wants_vectors, int* failures) {
  const char job = wants_vectors ? 'V' : 'N';
  with_lapack(a.dtype, [&]<class T>(const Lapack<T>& lapack) {
    for_each_matrix<T>(a, {}, [&](int64_t index, const Workspace<T>& space) {
      auto* own_values = reinterpret_cast<RealOf<T>*>(values) + index * a.rows;
      const auto integers = static_cast<int>(space.integers);
      if constexpr (is_complex_v<T>) {
        lapack.evd(job, 'L', a.rows, element<T>(a, index), a.rows, own_values, space.work, space.elements,
                   space.real_work, static_cast<int>(space.reals), space.integer_work, integers, failures[index], 1, 1);
      } else {
        lapack.evd(job, 'L', a.rows, element<T>(a, index), a.rows, own_values, space.work, space.elements,
                   space.integer_work, integers, failures[index], 1, 1);
      }
    });
  });
}

void CpuLinalg::svd(const Matrices& a, std::byte* values, const Matrices* u, const Matrices* vh, int* failures) {
  const int64_t side = a.columns;
  char job = 'N';
  if (u != nullptr) job = u->columns > a.columns ? 'A' : 'S';
  // As the routine's manual asks.
  const int64_t reals = u == nullptr ? 7 * side : side * std::max(5 * side + 7, 2 * (a.rows + side) + 1);
  with_lapack(a.dtype, [&]<class T>(const Lapack<T>& lapack) {
    const Workspace<T> least = {.reals = is_complex_v<T> ? reals : 0, .integers = 8 * side};
    for_each_matrix<T>(a, least, [&](int64_t index, const Workspace<T>& space) {
      auto* own_values = reinterpret_cast<RealOf<T>*>(values) + index * side;
      T* left = u != nullptr ? element<T>(*u, index) : nullptr;
      T* right = u != nullptr ? element<T>(*vh, index) : nullptr;
      if constexpr (is_complex_v<T>) {
        lapack.gesdd(job, a.rows, a.columns, element<T>(a, index), a.rows, own_values, left, a.rows, right, a.columns,
                     space.work, space.elements, space.real_work, space.integer_work, failures[index], 1);
      } else {
        lapack.gesdd(job, a.rows, a.columns, element<T>(a, index), a.rows, own_values, left, a.rows, right, a.columns,
                     space.work, space.elements, space.integer_work, failures[index], 1);
      }
    });
  });
}

}  // namespace inlay::kernels::cpu
