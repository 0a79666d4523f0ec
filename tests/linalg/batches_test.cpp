// Batches of small matrices, which a GPU gives to other routines than single ones.
#include <inlay/linalg.h>
#include <inlay/transforms.h>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

Tensor random_batch(const Shape& shape, DType dtype) {
  const Tensor real = randn(shape, {.dtype = float64});
  return (is_complex(dtype) ? real + std::complex(0.0, 1.0) * randn(shape) : real).to(dtype).to(device()).clone();
}

// Over the largest element that is expected, and in units of the dtype's precision.
double error_in(const Tensor& found, const Tensor& expected) {
  const bool is_single = found.dtype() == float32 || found.dtype() == complex64;
  return (abs(found - expected).max() / abs(expected).max()).item<double>() / (is_single ? 0x1p-23 : 0x1p-52);
}

Tensor identity_for(const Tensor& a) { return eye(a.size(-1), on(a.dtype())); }

}  // namespace

TEST_CASE("a batch of small systems is solved") {
  const DType dtype = GENERATE(float32, float64, complex64, complex128);
  const int64_t side = GENERATE(1, 3, 33);
  CAPTURE(dtype, side);
  const Tensor noise = random_batch({3, side, side}, dtype);
  const Tensor dominant = noise + 4 * side * identity_for(noise);
  const Tensor a = dominant.flip(-2);  // whose rows must be exchanged
  const Tensor b = random_batch({3, side, 2}, dtype);
  CHECK(error_in(a.matmul(linalg::solve(a, b)), b) < 50);
  CHECK(error_in(a[0].matmul(linalg::solve(a[0], b)), b) < 50);
  CHECK(error_in(a.matmul(linalg::inv(a)), identity_for(a)) < 50);
  CHECK(error_in(dominant.triu().matmul(linalg::solve_triangular(dominant, b, true)), b) < 50);
  CHECK(error_in(dominant[1].tril().matmul(linalg::solve_triangular(dominant[1], b, false)), b) < 50);

  const Tensor singular = a.clone();
  singular[{1, ":", 0}] = 0;
  CHECK_VALUES(abs(linalg::slogdet(singular).sign), {1, 0, 1}, 1e-5);

  const Tensor positive = a.matmul(a.adjoint());
  const Tensor factor = linalg::cholesky(positive);
  CHECK(error_in(factor.matmul(factor.adjoint()), positive) < 50);
}

TEST_CASE("a batch of small matrices is factored, whatever their shape and scale") {
  const DType dtype = GENERATE(float32, float64, complex64, complex128);
  const Shape shape = GENERATE(Shape{3, 1, 1}, Shape{3, 5, 3}, Shape{3, 3, 5}, Shape{3, 32, 6}, Shape{3, 33, 6});
  CAPTURE(dtype, shape);
  const Tensor a = random_batch(shape, dtype);
  const Tensor scales = make({1e-30, 1., 1e30}, float64).to(real(a).dtype()).reshape({3, 1, 1});
  const auto check_orthonormal = [](const Tensor& q) { CHECK(error_in(q.adjoint().matmul(q), identity_for(q)) < 100); };
  for (const char* mode : {"reduced", "complete"}) {
    const auto [q, r] = linalg::qr(a, mode);
    check_orthonormal(q);
    CHECK(error_in(q.matmul(r), a) < 100);
  }

  const auto [u, s, vh] = linalg::svd(a * scales, false);
  const Tensor sizes = s.unsqueeze(-2) / scales;
  CHECK(error_in((u * sizes).matmul(vh), a) < 100);
  CHECK(error_in(linalg::svdvals(a[2]), sizes[{2, 0}]) < 100);
  CHECK(error_in(linalg::svdvals(a), sizes.squeeze(-2)) < 100);
  check_orthonormal(linalg::svd(a, true).u);

  const Tensor hermitian = a.adjoint().matmul(a);
  const auto [values, vectors] = linalg::eigh(hermitian * scales);
  const Tensor unscaled = values.unsqueeze(-2) / scales;
  CHECK(error_in((vectors * unscaled).matmul(vectors.adjoint()), hermitian) < 100);
  CHECK(error_in(linalg::eigvalsh(hermitian[2]), unscaled[{2, 0}]) < 100);
  CHECK(error_in(linalg::eigvalsh(hermitian), unscaled.squeeze(-2)) < 100);
}

TEST_CASE("a batch may be longer than one call of a GPU's library takes") {
  const Tensor a = arange(1, 65540, on(float64)).reshape({-1, 1, 1});
  const Tensor b = a.flip(0);
  CHECK(error_in(linalg::solve(a, b) * a, b) < 4);
  CHECK(error_in(linalg::solve_triangular(a, b, true) * a, b) < 4);
  CHECK(error_in(linalg::cholesky(a), sqrt(a)) < 4);
  const Tensor some = a[":4100"];
  CHECK(error_in(linalg::eigvalsh(some), some.squeeze(-1)) < 4);
  CHECK(error_in(linalg::svdvals(some), some.squeeze(-1)) < 4);
}

TEST_CASE("each matrix of a batch may have its own rtol") {
  const Tensor a = make({{4.0, 0.0}, {0.0, 1.0}}, float64).expand({2, 2, 2});
  const Tensor rtol = make({0.125, 0.5});
  CHECK_VALUES(linalg::matrix_rank(a, rtol), {2, 1});
  CHECK_VALUES(linalg::matrix_rank(a, {.rtol = make(0.5)}), {1, 1});
  CHECK_VALUES(linalg::pinv(a, rtol).diagonal(0, -2, -1), {0.25, 1, 0.25, 0}, 1e-14);
  CHECK_VALUES(vmap([](const Tensor& m, const Tensor& cut) { return linalg::matrix_rank(m, cut); })(a, rtol), {2, 1});
  CHECK_ERROR(linalg::pinv(a[0], rtol), "rtol", "[2]", "[]");
  CHECK_ERROR(linalg::matrix_rank(a, -rtol), "rtol", "negative");
}
