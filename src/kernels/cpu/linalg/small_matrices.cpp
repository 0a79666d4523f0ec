#include "kernels/cpu/linalg/small_matrices.h"

#include <cmath>
#include <utility>

#include "kernels/cpu/parallel.h"

namespace inlay::kernels::cpu {
namespace {

template <class T, class Side>
void factor(T* a, Side side, int* pivots) {
  for (int k = 0; k < side; ++k) {
    T* column = a + k * side;
    int best = k;
    for (int row = k + 1; row < side; ++row) best = std::fabs(column[row]) > std::fabs(column[best]) ? row : best;
    pivots[k] = best + 1;
    for (int j = 0; j < side; ++j) std::swap(a[j * side + k], a[j * side + best]);
    if (column[k] == 0) continue;
    for (int row = k + 1; row < side; ++row) column[row] /= column[k];
    for (int j = k + 1; j < side; ++j) {
      for (int row = k + 1; row < side; ++row) a[j * side + row] -= column[row] * a[j * side + k];
    }
  }
}

template <class T, class Side>
void solve(T* __restrict x, const T* __restrict lu, Side side, const int* pivots) {
  for (int k = 0; k < side; ++k) std::swap(x[k], x[pivots[k] - 1]);
  for (int row = 1; row < side; ++row) {
    for (int k = 0; k < row; ++k) x[row] -= lu[k * side + row] * x[k];
  }
  for (int row = side - 1; row >= 0; --row) {
    for (int k = side - 1; k > row; --k) x[row] -= lu[k * side + row] * x[k];
    x[row] /= lu[row * side + row];
  }
}

// Calls body(T{}, side, index) for each index below `count`. The usual sides are constants, so that loops unroll.
template <class Body>
void for_each_index(const Matrices& a, int64_t count, const Body& body) {
  const auto with_side = [&](auto side) {
    parallel_for(count, 16 * a.rows * a.rows, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        if (a.dtype == float32) {
          body(float{}, side, index);
        } else {
          body(double{}, side, index);
        }
      }
    });
  };
  switch (a.rows) {
    case 2: with_side(std::integral_constant<int, 2>()); break;
    case 3: with_side(std::integral_constant<int, 3>()); break;
    case 4: with_side(std::integral_constant<int, 4>()); break;
    default: with_side(a.rows);
  }
}

}  // namespace

void small_lu(const Matrices& a, int* pivots) {
  for_each_index(a, a.count, [&]<class T>(T, auto side, int64_t index) {
    factor(reinterpret_cast<T*>(a.data) + index * a.step, side, pivots + index * side);
  });
}

void small_solve_by_lu(const Matrices& b, const Matrices& lu, const int* pivots) {
  for_each_index(lu, b.count, [&]<class T>(T, auto side, int64_t index) {
    T* columns = reinterpret_cast<T*>(b.data) + index * b.step;
    const T* factors = reinterpret_cast<const T*>(lu.data) + index * lu.step;
    for (int64_t column = 0; column < b.columns; ++column)
      solve(columns + column * side, factors, side, pivots + index * side);
  });
}

}  // namespace inlay::kernels::cpu
