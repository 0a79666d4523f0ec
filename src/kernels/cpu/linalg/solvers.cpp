// LU, Cholesky, and solving by triangles.
#include "kernels/cpu/linalg/kernels.h"
#include "kernels/cpu/linalg/lapack.h"
#include "kernels/cpu/linalg/panels.h"
#include "kernels/cpu/linalg/small_matrices.h"

namespace inlay::kernels::cpu {
namespace {

double cube_of_side(const Matrices& a) { return std::pow(a.rows, 3.0); }

// Calls solve(matrix, first column, columns) for stripes of the right sides, which depend on the shape alone.
template <class T, class Solve>
void for_each_stripe(const Matrices& b, const Solve& solve) {
  constexpr int64_t widest = 256;
  const int64_t stripes = ceil_div(b.columns, widest);
  const int64_t width = ceil_div(b.columns, stripes);
  const double work = static_cast<double>(width) * b.rows * b.rows;
  for_each_task<T>(b.count * stripes, work, {}, [&](int64_t task, const Workspace<T>& /*space*/) {
    const int64_t first = task % stripes * width;
    T* columns = element<T>(b, task / stripes, 0, first);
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
  const bool is_square = a.rows == a.columns;
  if (is_square && is_small(a)) {
    small_lu(a, pivots);
    return;
  }
  if (is_square && suits_panels(a)) {
    lu_by_panels(a, pivots);
    return;
  }
  with_lapack(a.dtype, [&]<class T>(const Lapack<T>& lapack) {
    for_each_task<T>(a.count, cube_of_side(a), {}, [&](int64_t index, const Workspace<T>& /*space*/) {
      int first_zero = 0;
      lapack.getrf(a.rows, a.columns, element<T>(a, index), a.rows, pivots + index * a.shorter_side(), first_zero);
    });
  });
}

void CpuLinalg::solve_by_lu(const Matrices& b, const Matrices& lu, const int* pivots) {
  if (is_small(lu)) {
    small_solve_by_lu(b, lu, pivots);
    return;
  }
  with_lapack(b.dtype, [&]<class T>(const Lapack<T>& lapack) {
    for_each_stripe<T>(b, [&](int64_t index, T* columns, int count) {
      int bad_argument = 0;
      lapack.getrs('N', b.rows, count, element<T>(lu, index), b.rows, pivots + index * b.rows, columns, b.rows,
                   bad_argument, 1);
    });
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
  const char half = triangle.is_upper ? 'U' : 'L';
  const char form = triangle.is_transposed ? 'T' : 'N';
  const char diagonal = triangle.has_unit_diagonal ? 'U' : 'N';
  with_lapack(b.dtype, [&]<class T>(const Lapack<T>& lapack) {
    for_each_stripe<T>(b, [&](int64_t index, T* columns, int count) {
      const T* matrix = element<T>(a, index);
      if (count == 1) {  // trsm would copy the matrix first
        lapack.trsv(half, form, diagonal, b.rows, matrix, b.rows, columns, 1, 1, 1, 1);
      } else {
        lapack.trsm('L', half, form, diagonal, b.rows, count, convert<T>(1), matrix, b.rows, columns, b.rows, 1, 1, 1,
                    1);
      }
    });
  });
}

void CpuLinalg::cholesky(const Matrices& a, int* failures) {
  if (suits_panels(a)) {
    cholesky_by_panels(a, failures);
    return;
  }
  with_lapack(a.dtype, [&]<class T>(const Lapack<T>& lapack) {
    for_each_task<T>(a.count, cube_of_side(a), {}, [&](int64_t index, const Workspace<T>& /*space*/) {
      lapack.potrf('L', a.rows, element<T>(a, index), a.rows, failures[index], 1);
    });
  });
}

}  // namespace inlay::kernels::cpu
