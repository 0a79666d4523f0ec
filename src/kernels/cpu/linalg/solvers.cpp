// LU, Cholesky, and solving by triangles.
#include "kernels/cpu/linalg/kernels.h"
#include "kernels/cpu/linalg/lapack.h"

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

}  // namespace

void CpuLinalg::lu(const Matrices& a, int* pivots) {
  const Lapack getrf(a.dtype, "getrf");
  for_each_task(a.count, cube_of_side(a), a.dtype, {}, [&](int64_t index, const Workspace& /*space*/) {
    int first_zero = 0;
    getrf(a.rows, a.rows, a.at(index), a.rows, pivots + index * a.rows, &first_zero);
  });
}

void CpuLinalg::solve_by_lu(const Matrices& b, const Matrices& lu, const int* pivots) {
  const Lapack getrs(b.dtype, "getrs");
  for_each_stripe(b, [&](int64_t index, std::byte* columns, int count) {
    int bad_argument = 0;
    getrs('N', b.rows, count, lu.at(index), b.rows, pivots + index * b.rows, columns, b.rows, &bad_argument);
  });
}

void CpuLinalg::solve_triangular(const Matrices& b, const Matrices& a, Triangle triangle) {
  const Lapack trsm(b.dtype, "trsm");
  Complex<double> one = {};
  store_as(&one, b.dtype, 1);
  for_each_stripe(b, [&](int64_t index, std::byte* columns, int count) {
    trsm('L', triangle.is_upper ? 'U' : 'L', 'N', triangle.has_unit_diagonal ? 'U' : 'N', b.rows, count, &one,
         a.at(index), b.rows, columns, b.rows);
  });
}

void CpuLinalg::cholesky(const Matrices& a, int* failures) {
  const Lapack potrf(a.dtype, "potrf");
  for_each_task(a.count, cube_of_side(a), a.dtype, {}, [&](int64_t index, const Workspace& /*space*/) {
    potrf('L', a.rows, a.at(index), a.rows, failures + index);
  });
}

}  // namespace inlay::kernels::cpu
