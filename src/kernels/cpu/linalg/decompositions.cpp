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
  const Lapack geqrf(a.dtype, "geqrf");
  for_each_matrix(a, {}, [&](int64_t index, const Workspace& space) {
    int bad_argument = 0;
    std::byte* own_scales = scales + index * a.shorter_side() * element_size(a.dtype);
    geqrf(a.rows, a.columns, a.at(index), a.rows, own_scales, space.work, space.elements, &bad_argument);
  });
}

void CpuLinalg::form_q(const Matrices& q, const std::byte* scales, int reflectors) {
  if (suits_panels(q)) {
    form_q_by_panels(q, scales, reflectors);
    return;
  }
  const Lapack orgqr(q.dtype, "orgqr", "ungqr");
  for_each_matrix(q, {}, [&](int64_t index, const Workspace& space) {
    int bad_argument = 0;
    const std::byte* own_scales = scales + index * reflectors * element_size(q.dtype);
    orgqr(q.rows, q.columns, reflectors, q.at(index), q.rows, own_scales, space.work, space.elements, &bad_argument);
  });
}

void CpuLinalg::eigh(const Matrices& a, std::byte* values, bool wants_vectors, int* failures) {
  const Lapack syevd(a.dtype, "syevd", "heevd");
  const char job = wants_vectors ? 'V' : 'N';
  for_each_matrix(a, {}, [&](int64_t index, const Workspace& space) {
    std::byte* own_values = values + index * a.rows * element_size(real_dtype(a.dtype));
    const auto integers = static_cast<int>(space.integers);
    if (is_complex(a.dtype)) {
      syevd(job, 'L', a.rows, a.at(index), a.rows, own_values, space.work, space.elements, space.real_work,
            static_cast<int>(space.reals), space.integer_work, integers, failures + index);
    } else {
      syevd(job, 'L', a.rows, a.at(index), a.rows, own_values, space.work, space.elements, space.integer_work, integers,
            failures + index);
    }
  });
}

void CpuLinalg::svd(const Matrices& a, std::byte* values, const Matrices* u, const Matrices* vh, int* failures) {
  const Lapack gesdd(a.dtype, "gesdd");
  const int64_t side = a.columns;
  char job = 'N';
  if (u != nullptr) job = u->columns > a.columns ? 'A' : 'S';
  // As the routine's manual asks.
  const int64_t reals = u == nullptr ? 7 * side : side * std::max(5 * side + 7, 2 * (a.rows + side) + 1);
  const Workspace least = {.reals = is_complex(a.dtype) ? reals : 0, .integers = 8 * side};
  for_each_matrix(a, least, [&](int64_t index, const Workspace& space) {
    std::byte* own_values = values + index * side * element_size(real_dtype(a.dtype));
    std::byte* left = u != nullptr ? u->at(index) : nullptr;
    std::byte* right = u != nullptr ? vh->at(index) : nullptr;
    if (is_complex(a.dtype)) {
      gesdd(job, a.rows, a.columns, a.at(index), a.rows, own_values, left, a.rows, right, a.columns, space.work,
            space.elements, space.real_work, space.integer_work, failures + index);
    } else {
      gesdd(job, a.rows, a.columns, a.at(index), a.rows, own_values, left, a.rows, right, a.columns, space.work,
            space.elements, space.integer_work, failures + index);
    }
  });
}

}  // namespace inlay::kernels::cpu
