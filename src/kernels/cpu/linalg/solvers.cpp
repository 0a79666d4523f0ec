// LU, Cholesky, and solving by triangles.
#include "kernels/cpu/linalg/kernels.h"
#include "kernels/cpu/linalg/lapack.h"
#include "kernels/cpu/linalg/panels.h"
#include "kernels/cpu/linalg/small_matrices.h"

namespace inlay::kernels::cpu {
namespace {

double cube_of_side(const Matrices& a) { return std::pow(a.rows, 3.0); }

// Calls solve(matrix, first column, columns) for stripes of the right sides, which depend on the shape alone.
template <class Solve>
void for_each_stripe(const Matrices& b, const Solve& solve) {
  constexpr int64_t widest = 256;
  const int64_t stripes = ceil_div(b.columns, widest);
  const int64_t width = ceil_div(b.columns, stripes);
  const double work = static_cast<double>(width) * b.rows * b.rows;
  for_each_task(b.count * stripes, work, b.dtype, {}, [&](int64_t task, const Workspace& /*space*/) {
    const int64_t first = task % stripes * width;
    std::byte* columns = b.at(task / stripes) + first * b.rows * element_size(b.dtype);
    solve(task / stripes, columns, static_cast<int>(std::min(width, b.columns - first)));
  });
}

template <class T>
bool has_lost_pivot(const T* lu, int64_t side) {
  constexpr T epsilon = std::numeric_limits<T>::epsilon();
  for (int64_t k = 0; k < side; ++k) {
    const T* column = lu + k * side;
    const T pivot = std::fabs(column[k]);
    // No element of L is above 1, so that U alone clears most pivots.
    int is_in_doubt = pivot == 0 ? 1 : 0;
    for (int64_t j = 0; j < k; ++j) is_in_doubt |= pivot <= std::fabs(column[j]) * (epsilon * 2 * k) ? 1 : 0;
    if (is_in_doubt == 0) continue;
    double subtracted = 0;
    for (int64_t j = 0; j < k; ++j) subtracted += std::fabs(lu[j * side + k] * column[j]);
    if (pivot <= subtracted * epsilon && std::isfinite(subtracted)) return true;
  }
  return false;
}

}  // namespace

void CpuLinalg::lu(const Matrices& a, int* pivots) {
  if (is_small(a)) {
    small_lu(a, pivots);
    return;
  }
  if (suits_panels(a)) {
    lu_by_panels(a, pivots);
    return;
  }
  const Lapack getrf(a.dtype, "getrf");
  for_each_task(a.count, cube_of_side(a), a.dtype, {}, [&](int64_t index, const Workspace& /*space*/) {
    int first_zero = 0;
    getrf(a.rows, a.rows, a.at(index), a.rows, pivots + index * a.rows, &first_zero);
  });
}

void CpuLinalg::solve_by_lu(const Matrices& b, const Matrices& lu, const int* pivots) {
  if (is_small(lu)) {
    small_solve_by_lu(b, lu, pivots);
    return;
  }
  const Lapack getrs(b.dtype, "getrs");
  for_each_stripe(b, [&](int64_t index, std::byte* columns, int count) {
    int bad_argument = 0;
    getrs('N', b.rows, count, lu.at(index), b.rows, pivots + index * b.rows, columns, b.rows, &bad_argument);
  });
}

bool CpuLinalg::find_singular(bool* out, const Matrices& lu) {
  if (is_complex(lu.dtype)) return false;
  parallel_for(lu.count, int64_t{8} * lu.rows * lu.rows, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      out[index] = lu.dtype == float32 ? has_lost_pivot(reinterpret_cast<const float*>(lu.at(index)), lu.rows)
                                       : has_lost_pivot(reinterpret_cast<const double*>(lu.at(index)), lu.rows);
    }
  });
  return true;
}

void CpuLinalg::solve_triangular(const Matrices& b, const Matrices& a, Triangle triangle) {
  const Lapack trsm(b.dtype, "trsm");
  const Factor one(b.dtype, 1);
  for_each_stripe(b, [&](int64_t index, std::byte* columns, int count) {
    trsm('L', triangle.is_upper ? 'U' : 'L', 'N', triangle.has_unit_diagonal ? 'U' : 'N', b.rows, count, &one,
         a.at(index), b.rows, columns, b.rows);
  });
}

void CpuLinalg::cholesky(const Matrices& a, int* failures) {
  if (suits_panels(a)) {
    cholesky_by_panels(a, failures);
    return;
  }
  const Lapack potrf(a.dtype, "potrf");
  for_each_task(a.count, cube_of_side(a), a.dtype, {}, [&](int64_t index, const Workspace& /*space*/) {
    potrf('L', a.rows, a.at(index), a.rows, failures + index);
  });
}

}  // namespace inlay::kernels::cpu
