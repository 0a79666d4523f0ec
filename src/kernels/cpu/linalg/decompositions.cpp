// QR, eigenvalues and singular values.
#include "kernels/cpu/linalg/kernels.h"
#include "kernels/cpu/linalg/lapack.h"
#include "kernels/cpu/linalg/panels.h"

namespace inlay::kernels::cpu {
namespace {

// A real matrix's vectors come as real columns, of which two in a row are the parts of a conjugate pair.
template <class T>
void unpack_vectors(Complex<T>* vectors, const T* columns, const T* imaginary_values, int64_t side) {
  for (int64_t k = 0; k < side; ++k) {
    const T* own = columns + k * side;
    Complex<T>* vector = vectors + k * side;
    if (imaginary_values[k] > 0) {
      for (int64_t i = 0; i < side; ++i) vector[i] = {own[i], own[i + side]};
    } else if (imaginary_values[k] < 0) {
      for (int64_t i = 0; i < side; ++i) vector[i] = {own[i - side], -own[i]};
    } else {
      for (int64_t i = 0; i < side; ++i) vector[i] = {own[i], 0};
    }
  }
}

}  // namespace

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

bool CpuLinalg::eig(const Matrices& a, std::byte* values, const Matrices* vectors, int* failures) {
  const int64_t side = a.rows;
  const char job = vectors != nullptr ? 'V' : 'N';
  with_lapack(a.dtype, [&]<class T>(const Lapack<T>& lapack) {
    using Number = Complex<RealOf<T>>;
    const int64_t packed_elements = vectors != nullptr && !is_complex_v<T> ? side * side : 0;
    for_each_matrix<T>(a, {.reals = 2 * side + packed_elements}, [&](int64_t index, const Workspace<T>& space) {
      Number* own_values = reinterpret_cast<Number*>(values) + index * side;
      Number* own_vectors = vectors != nullptr ? element<Number>(*vectors, index) : nullptr;
      if constexpr (is_complex_v<T>) {
        lapack.geev('N', job, a.rows, element<T>(a, index), a.rows, own_values, nullptr, 1, own_vectors, a.rows,
                    space.work, space.elements, space.real_work, failures[index], 1, 1);
      } else {
        const bool is_query = space.elements < 0;  // which has no room, and uses none
        T* real = space.real_work;
        T* imaginary = is_query ? nullptr : real + side;
        T* packed = is_query ? nullptr : imaginary + side;
        lapack.geev('N', job, a.rows, element<T>(a, index), a.rows, real, imaginary, nullptr, 1, packed, a.rows,
                    space.work, space.elements, failures[index], 1, 1);
        if (is_query || failures[index] != 0) return;
        for (int64_t k = 0; k < side; ++k) own_values[k] = {real[k], imaginary[k]};
        if (vectors != nullptr) unpack_vectors(own_vectors, packed, imaginary, side);
      }
    });
  });
  return true;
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
