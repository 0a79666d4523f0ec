// Singular, rank-deficient, badly scaled and larger matrices.
#include <inlay/array.h>
#include <inlay/linalg.h>

#include <algorithm>
#include <cmath>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

bool is_close(const Tensor& a, const Tensor& b) {
  return a.shape() == b.shape() && allclose(a, b, {.rtol = 1e-9, .atol = 1e-9});
}

Tensor identities(const Tensor& like, int64_t side) {
  return eye(side, {like.dtype(), like.device()}).expand({like.size(0), side, side});
}

}  // namespace

TEST_CASE("a singular matrix is named within its batch") {
  const Tensor batch = eye(3, on(float64)).repeat({4, 1, 1});
  batch[2] = make({{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}) / 8;
  CHECK_ERROR(linalg::inv(batch), "inv", "matrix 2", "singular", "hard_matrices_test.cpp:");
  CHECK_ERROR(linalg::solve(batch, ones({3}, on(float64))), "solve", "matrix 2", "singular");
  CHECK_ERROR(linalg::matrix_power(batch, -2), "matrix 2", "singular");
  batch[2] = make({{1, 2, 0}, {2, 1, 0}, {0, 0, 1}});
  CHECK_ERROR(linalg::cholesky(batch), "cholesky", "matrix 2", "positive");
  batch[{1, 1, 1}] = 0;
  CHECK_ERROR(linalg::solve_triangular(batch, batch, true), "matrix 1", "singular");
}

TEST_CASE("a matrix that is only badly scaled is solved") {
  const Tensor scales = make({1e-30, 1., 1e30}, float64);
  const Tensor a = make({{2, 1, 0}, {1, 3, 1}, {0, 1, 4}}, float64);
  const Tensor x = make({1, 2, 3}, float64);
  CHECK_VALUES(linalg::solve(a * scales[{":", None}], a.mv(x) * scales), {1, 2, 3}, 1e-12);
  CHECK_VALUES(linalg::solve(a * scales, a.mv(x)) * scales, {1, 2, 3}, 1e-12);
  CHECK_VALUES(linalg::slogdet(eye(40, on()) * 1e10).logabsdet, {400 * std::log(10)}, 1e-6);
}

TEST_CASE("a determinant's gradient is the matrix of cofactors, at any rank") {
  const auto det = [](const Tensor& a) { return linalg::det(a); };
  CHECK(is_close(slope(det, leaf({{1, 2}, {2, 4}})), make({{4, -2}, {-2, 1}}, float64)));
  CHECK(is_close(slope(det, leaf({{1, 1, 1}, {1, 1, 1}, {1, 1, 1}})), zeros({3, 3}, on(float64))));
  CHECK_VALUES(slope(det, leaf({{0}})), {1});
  const auto [sign, logarithm] = linalg::slogdet(make({{1., 2.}, {2., 4.}}));
  CHECK_VALUES(sign, {0});
  CHECK_VALUES(logarithm, {-INFINITY});
  CHECK_VALUES(linalg::det(zeros({0, 0}, on())), {1});
}

TEST_CASE("lstsq and pinv give the shortest solution when the rank is deficient") {
  const Tensor a = make({{1, 1}, {2, 2}, {0, 0}}, float64);
  const auto fit = linalg::lstsq(a, make({{2}, {4}, {3}}, float64));
  CHECK_VALUES(fit.solution, {1, 1}, 1e-12);
  CHECK_VALUES(fit.residuals, {9}, 1e-12);
  CHECK_VALUES(fit.rank, {1});
  CHECK(is_close(linalg::pinv(a), a.t() / 10));
  CHECK_VALUES(linalg::pinv(zeros({2, 1}, on())), {0, 0});

  manual_seed(1);
  const Tensor low = matmul(randn({2, 12, 3}, on(float64)), randn({2, 3, 9}, on(float64)));
  const Tensor inverse = linalg::pinv(low);
  CHECK_VALUES(linalg::matrix_rank(low), {3, 3});
  CHECK(is_close(low.matmul(inverse).matmul(low), low));
  CHECK(is_close(inverse.matmul(low).matmul(inverse), inverse));
}

TEST_CASE("the factors of a batch multiply back to it") {
  manual_seed(2);
  for (const DType dtype : {float64, complex128}) {
    for (const auto& [rows, columns] : {std::pair{4, 4}, {21, 9}, {9, 21}, {1, 3}}) {
      CAPTURE(dtype, rows, columns);
      const Tensor a = randn({3, rows, columns}, on(dtype));
      const int64_t least = std::min(rows, columns);
      const auto [q, r] = linalg::qr(a);
      CHECK(is_close(q.matmul(r), a));
      CHECK(is_close(q.adjoint().matmul(q), identities(a, least)));
      CHECK(equal(r, r.triu()));
      const auto [u, s, vh] = linalg::svd(a, false);
      CHECK(is_close((u * s.unsqueeze(1)).matmul(vh), a));
      CHECK(is_close(linalg::svdvals(a), s));
      const Tensor whole = linalg::svd(a).u;
      CHECK(is_close(whole.matmul(whole.adjoint()), identities(a, rows)));

      const Tensor positive = a.matmul(a.adjoint()) + identities(a, rows);
      const Tensor lower = linalg::cholesky(positive);
      CHECK(is_close(lower.matmul(lower.adjoint()), positive));
      const auto [scales, axes] = linalg::eigh(positive.tril());
      CHECK(is_close((axes * scales.unsqueeze(1)).matmul(axes.adjoint()), positive));
      CHECK(is_close(positive.matmul(linalg::solve(positive, a)), a));
      CHECK(is_close(positive.matmul(linalg::inv(positive)), identities(a, rows)));
      CHECK(is_close(linalg::slogdet(positive).logabsdet, scales.log().sum(1)));
    }
  }
}

TEST_CASE("a matrix that is not finite is refused by the iterative factorisations") {
  const Tensor batch = ones({2, 3, 3}, on());
  batch[{1, 2, 0}] = NAN;
  CHECK_ERROR(linalg::svd(batch), "svd", "matrix 1");
  CHECK_ERROR(linalg::eigh(batch), "eigh", "matrix 1");
}

TEST_CASE("einsum multiplies the cheapest pair first") {
  const Tensor tall = ones({2000, 2}, on());
  Tensor product;
  const int64_t bytes = extra_bytes([&] { product = einsum("ij,kj,k->i", tall, tall, tall[{":", 0}]); });
  CHECK(bytes < 2000 * 2000);
  CHECK_VALUES(product[0], {4000});
}

TEST_CASE("cdist is exact for points that are close together and far from the origin") {
  const Tensor points = full({40, 3}, 1000, on());
  points[{":", 0}] += arange(40, on()) / 64;
  const Tensor distances = cdist(points, points);
  CHECK(equal(distances, (arange(40, on()).unsqueeze(1) - arange(40, on())).abs() / 64));
  const auto own_distances = [](const Tensor& x) { return cdist(x, x); };
  CHECK_VALUES(slope(own_distances, leaf({{0, 0}, {3, 4}})), {-1.2, -1.6, 1.2, 1.6}, 1e-12);
}

TEST_CASE("the CPU factors large matrices rightly, with the same bits on any number of threads") {
  manual_seed(3);
  const int threads = num_threads();
  for (const auto& [rows, columns] : {std::pair{130, 130}, {201, 140}, {140, 201}, {20, 150}, {150, 20}}) {
    const DType dtype = rows == 130 ? complex128 : float64;
    CAPTURE(rows, columns);
    const Tensor a = randn({2, rows, columns}, {dtype});
    const Tensor square = randn({2, rows, rows}, {dtype});
    const Tensor positive = a.matmul(a.adjoint()) + identities(a, rows);
    const auto factors = [&](int count) {
      set_num_threads(count);
      const auto [q, r] = linalg::qr(a, "complete");
      return std::vector{q, r, linalg::solve(square, a), linalg::cholesky(positive), linalg::qr(a).q};
    };
    const std::vector<Tensor> found = factors(1);
    CHECK(is_close(found[0].matmul(found[1]), a));
    CHECK(is_close(found[0].adjoint().matmul(found[0]), identities(a, rows)));
    CHECK(is_close(square.matmul(found[2]), a));
    CHECK(is_close(found[3].matmul(found[3].adjoint()), positive));
    CHECK(is_close(found[4], found[0].narrow(2, 0, std::min(rows, columns))));
    CHECK(std::ranges::equal(found, factors(3), [](const Tensor& x, const Tensor& y) { return equal(x, y); }));
  }
  set_num_threads(threads);

  const Tensor spoilt = eye(150).repeat({2, 1, 1});
  spoilt[{1, 100, 100}] = 0;
  CHECK_ERROR(linalg::cholesky(spoilt), "matrix 1");
  CHECK_ERROR(linalg::inv(spoilt), "matrix 1");
}

TEST_CASE("small matrices of every size are solved, with rows exchanged") {
  manual_seed(4);
  for (int64_t side = 1; side <= 10; ++side) {
    const Tensor a = randn({5, side, side}, on(float64));
    CHECK(is_close(a.matmul(linalg::inv(a)), identities(a, side)));
    CHECK(is_close(a[0].matmul(linalg::solve(a[0], a)), a));
    CHECK(is_close(linalg::det(a), linalg::det(a.to(complex128)).real()));
  }
}
