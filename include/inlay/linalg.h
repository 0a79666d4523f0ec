// Linear algebra on the last two axes of floating or complex tensors; any axes before them are a batch. Half types are
// computed in float32. An error about one matrix gives its row-major position in the batch.
// This header may gain names in a later release.
#pragma once

#include <optional>
#include <string_view>

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay::linalg {

// ---- Solving. A matrix is singular, and refused, if elimination leaves no digit of one of its pivots. ----

/// The x for which matmul(a, x) is b. `b` counts as vectors if it has one axis, or a's shape without the last.
Tensor solve(const Tensor& a, const Tensor& b, Caller = {});
/// The same for one triangle of `a`; or unless `left`, the x for which matmul(x, a) is b.
Tensor solve_triangular(const Tensor& a, const Tensor& b, bool upper, bool left = true, bool unitriangular = false,
                        Caller = {});
Tensor inv(const Tensor& a, Caller = {});
/// A negative exponent inverts.
Tensor matrix_power(const Tensor& a, int64_t exponent, Caller = {});

/// Its first two derivatives are right for a singular matrix too.
Tensor det(const Tensor& a, Caller = {});
/// A singular matrix has a sign of 0, and a logarithm of minus infinity.
Tensor::SignAndLog slogdet(const Tensor& a, Caller = {});

// ---- Factorisations. Those of a symmetric or Hermitian matrix read one triangle, and give a symmetric gradient. ----

Tensor cholesky(const Tensor& a, bool upper = false, Caller = {});

struct QR {
  Tensor q, r;
};
/// The mode is "reduced", "complete", or "r", which leaves `q` undefined.
QR qr(const Tensor& a, std::string_view mode = "reduced", Caller = {});

struct Eigenpairs {
  Tensor eigenvalues, eigenvectors;  ///< ascending; as columns
};
/// The triangle is "L" or "U". Here and in svd, a loss of the vectors of equal values has a gradient of NaN.
Eigenpairs eigh(const Tensor& a, std::string_view triangle = "L", Caller = {});
Tensor eigvalsh(const Tensor& a, std::string_view triangle = "L", Caller = {});

struct SVD {
  Tensor u, s, vh;  ///< s is descending
};
SVD svd(const Tensor& a, bool full_matrices = true, Caller = {});
Tensor svdvals(const Tensor& a, Caller = {});

// ---- For any rank. A singular value counts if it is above rtol times the largest; by default epsilon times the
// longer side, but in float32 at most 8 epsilons times the root of the shorter. ----

Tensor pinv(const Tensor& a, std::optional<double> rtol = {}, Caller = {});
Tensor matrix_rank(const Tensor& a, std::optional<double> rtol = {}, Caller = {});

struct LeastSquares {
  Tensor solution;   ///< the shortest of those that fit best
  Tensor residuals;  ///< the sum of squared errors, for each column of b
  Tensor rank;
  Tensor singular_values;  ///< with no gradient
};
LeastSquares lstsq(const Tensor& a, const Tensor& b, std::optional<double> rtol = {}, Caller = {});

// ---- Norms and vectors ----

/// x.norm(p, axes, keepdim).
Tensor vector_norm(const Tensor& x, double p = 2, const Axes& axes = {}, bool keepdim = false, Caller = {});
/// The order is "fro" or "nuc"; or 1, 2 or infinity, of either sign.
Tensor matrix_norm(const Tensor& a, std::string_view order = "fro", const Axes& axes = {-2, -1}, bool keepdim = false,
                   Caller = {});
Tensor matrix_norm(const Tensor& a, double order, const Axes& axes = {-2, -1}, bool keepdim = false, Caller = {});
/// As in NumPy: with an order, a matrix norm over two axes and a vector norm over one; with none, the 2-norm of all.
Tensor norm(const Tensor& x, std::optional<double> order = {}, const Axes& axes = {}, bool keepdim = false,
            Caller = {});

Tensor cross(const Tensor& a, const Tensor& b, int64_t axis = -1, Caller = {});
/// The sum of conj(a) * b along an axis.
Tensor vecdot(const Tensor& a, const Tensor& b, int64_t axis = -1, Caller = {});

}  // namespace inlay::linalg
#pragma GCC visibility pop
