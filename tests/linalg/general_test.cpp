// eig, matrix_exp, solving by factors, and the check of the triangle that is not read.
#include "oracle.h"

using namespace inlay;
using namespace testing;

TEST_CASE("eig: the values are NumPy's, and the vectors fit them") {
  auto want = oracle("matrices");
  for (const std::string kind : {"real", "complex"}) {
    for (const auto& [dtype, tolerance] : {std::pair{float64, 1e-13}, {float32, 1e-4}}) {
      const Tensor a = want[kind].to(kind == "real" ? dtype : promote_types(dtype, complex64));
      const auto [values, vectors] = linalg::eig(a);
      CHECK(values.dtype() == promote_types(dtype, complex64));
      const Tensor distances = abs(linalg::eigvals(a).reshape({-1, 1}) - want[kind + " eigvals"]);
      CHECK(maximum(distances.amin(0), distances.amin(1)).amax().item() < tolerance);
      CHECK(relative_error(matmul(a.to(values.dtype()), vectors), vectors * values.unsqueeze(-2)) < tolerance);
      CHECK(abs(vectors.norm(2, -2) - 1).amax().item() < tolerance);
    }
  }
  CHECK_VALUES(linalg::eigvals(make({{3.}}, float16)).real(), {3});
  CHECK(linalg::eig(zeros({0, 3, 3}, on())).eigenvectors.shape() == Shape{0, 3, 3});
  CHECK_ERROR(linalg::eig(make({{1., NAN}, {0., 1.}})), "eig", "matrix 0", "NaN");
}

TEST_CASE("eig: gradients of values and of vectors, phase included") {
  auto want = oracle("matrices");
  for (const std::string kind : {"real", "complex"}) {
    const auto both = [](Tensor a) {
      const auto [values, vectors] = linalg::eig(a);
      return std::vector{values, vectors};
    };
    CHECK(gradcheck(both, {want[kind][{":", ":3", ":3"}]}, {.order = 2}).message == "");
  }
  const Tensor none = zeros({2, 0, 0}, on()).requires_grad_();
  CHECK(grad(linalg::eigvals(none).abs().sum(), none).shape() == none.shape());
}

TEST_CASE("eig: a gradient that rounding hides is not finite") {
  const auto largest = [](const Tensor& a) { return linalg::eigvals(a).real().amax(); };
  const auto vectors = [](const Tensor& a) { return linalg::eig(a).eigenvectors.real().sum(); };
  for (const Tensor& defective : {leaf({{1, 1}, {0, 1}}), leaf({{0, 1}, {-1, -2}}), leaf({{5, 4}, {-1, 1}})})
    CHECK(!slope(largest, defective).isfinite().any().item<bool>());
  const Tensor identity = eye(2, on(float64));
  CHECK(slope(vectors, identity).isnan().all().item<bool>());
  CHECK_VALUES(slope([](const Tensor& a) { return linalg::eigvals(a).real().square(); }, identity), {2, 0, 0, 2});
  const Tensor batch = leaf({{{0, 1}, {0, 0}}, {{1, 0}, {0, 2}}});
  CHECK_VALUES(slope([](const Tensor& a) { return linalg::eigvals(a)[1].real(); }, batch), {0, 0, 0, 0, 1, 0, 0, 1});
}

TEST_CASE("matrix_exp: as SciPy, at any norm") {
  auto want = oracle("matrices");
  for (const std::string kind : {"real", "complex"}) {
    const Tensor found = linalg::matrix_exp(want[kind] * make({{{0.01}}, {{8.}}}, float64));
    for (const int matrix : {0, 1}) CHECK(relative_error(found[matrix], want[kind + " exp"][matrix]) < 1e-12);
  }
  CHECK_VALUES(matrix_exp(zeros({2, 2}, on())), {1, 0, 0, 1});
  CHECK_VALUES(matrix_exp(make({{1., 1e8}, {0., -1.}}, float64)), {std::exp(1), 1e8 * std::sinh(1), 0, std::exp(-1)},
               1e-14);
  CHECK_VALUES(matrix_exp(make({{-1e20, 0.}, {0., 1.}}, float64)), {0, 0, 0, std::exp(1)}, 1e-14);
  CHECK_VALUES(matrix_exp(make({{-50.}}, float64)), {std::exp(-50)}, 1e-12);
  CHECK_VALUES(matrix_exp(make({{-1e300}}, float64)), {0});
  CHECK_VALUES(matrix_exp(make({{{NAN}}, {{0.}}, {{INFINITY}}})).isnan(), {1, 0, 1});
  const Tensor mixed = leaf({{{0, 9}, {-9, 0.5}}, {{0, 0}, {0, 0}}});
  CHECK(gradcheck([](Tensor a) { return matrix_exp(a); }, {mixed}, {.order = 2}));
  CHECK_VALUES(slope([](const Tensor& a) { return matrix_exp(a)[0]; }, leaf({{{0}}, {{NAN}}, {{900}}})), {1, 0, 0});
}

TEST_CASE("lu_factor: as PyTorch, in any shape") {
  auto want = oracle("matrices");
  for (const std::string kind : {"real", "complex"}) {
    const Tensor a = want[kind];
    for (const auto& [shape, part] :
         {std::pair{" square", a}, {" tall", a[{Ellipsis, ":4"}]}, {" wide", a[{":", ":3"}]}}) {
      const auto [lu, pivots] = linalg::lu_factor(part);
      CHECK(relative_error(lu, want[kind + shape + " lu"]) < 1e-13);
      CHECK(equal(pivots, want[kind + shape + " pivots"]));
    }
    for (const Tensor& part : {a[{0, ":4", ":2"}], a[{0, ":2", ":4"}]})
      CHECK(gradcheck([](Tensor m) { return linalg::lu_factor(m).lu; }, {part}, {.order = 2}));
  }
  CHECK(linalg::lu_factor(zeros({2, 3, 0}, on())).pivots.shape() == Shape{2, 0});
  CHECK(linalg::lu_factor(make({{1., NAN}, {0., 1.}})).lu.isnan().all().item<bool>());
  CHECK_ERROR(linalg::lu_factor(make({{1., 2.}, {2., 4.}})), "lu_factor", "singular");
}

TEST_CASE("lu_solve and cholesky_solve: every form solves its system") {
  const Tensor a = oracle("matrices")["complex"], b = randn({9, 9}, on(complex128)), both = b.expand({2, 9, 9});
  const linalg::LUFactors factors = linalg::lu_factor(a);
  const Tensor lu = factors.lu, pivots = factors.pivots;
  for (const bool adjoint : {false, true}) {
    const Tensor matrix = adjoint ? a.adjoint() : a;
    CHECK(relative_error(matmul(matrix, linalg::lu_solve(lu, pivots, b, true, adjoint)), both) < 1e-12);
    CHECK(relative_error(matmul(linalg::lu_solve(lu, pivots, b, false, adjoint), matrix), both) < 1e-12);
    CHECK(relative_error(matmul(linalg::lu_solve(lu[0], pivots[0], b[0], false, adjoint), matrix[0]), b[0]) < 1e-12);
  }
  CHECK(relative_error(linalg::lu_solve(lu, pivots, b[0]), linalg::solve(a, b[0])) < 1e-12);
  CHECK_ERROR(linalg::lu_solve(lu, pivots * 0, b), "lu_solve", "from 1 to 9");
  CHECK_ERROR(linalg::lu_solve(lu, pivots[0], b), "[2, 9, 9]", "[9]");
  CHECK_ERROR(linalg::lu_solve(lu, pivots, b[":2"]), "[2, 9]", "unsqueeze");
  const Tensor nearly = make({{1., 1.}, {1., 1 + 0x1p-52}}, float64);
  const auto lost = linalg::lu_factor(nearly);
  CHECK_ERROR(linalg::lu_solve(lost.lu, lost.pivots, nearly), "singular");

  const Tensor positive = matmul(a, a.adjoint());
  for (const bool upper : {false, true})
    CHECK(relative_error(matmul(positive, cholesky_solve(b, cholesky(positive, upper), upper)), both) < 1e-11);
  CHECK_ERROR(linalg::cholesky_solve(b, zeros_like(b)), "cholesky_solve", "singular");
}

TEST_CASE("eigh and cholesky refuse a matrix that is plainly not symmetric, unless the triangle is named") {
  const Tensor a = make({{0., 1.}, {-2., -3.}}), positive = make({{4., 1.}, {2., 5.}});
  CHECK_ERROR(linalg::eigvalsh(a), "eigvalsh", "matrix 0", "not symmetric", "eig", R"("L")");
  CHECK_ERROR(linalg::eigh(stack({a + a.t(), a * 1e-20})), "matrix 1");
  CHECK_ERROR(linalg::eigh(positive.triu()), "not symmetric");
  CHECK_ERROR(linalg::eigh((a + a.t()) * std::complex(0., 1.)), "Hermitian");
  CHECK_ERROR(linalg::cholesky(positive), "cholesky", "not symmetric", "upper");
  CHECK_VALUES(linalg::eigvalsh(a, "L"), {-4, 1}, 1e-6);
  CHECK_VALUES(linalg::eigvalsh(a, {.triangle = "L"}), {-4, 1}, 1e-6);
  CHECK_VALUES(linalg::eigvalsh(a.tril()), {-4, 1}, 1e-6);
  CHECK_VALUES(linalg::cholesky(positive, false), {2, 0, 1, 2});
  CHECK_VALUES(positive.t().cholesky({.upper = true}), {2, 1, 0, 2});

  const Tensor rounded = make({{4., 2.}, {2. + 1 / 64., 5.}}, bfloat16);
  CHECK(error_of([&] { linalg::cholesky(rounded); }) == "");
  for (const Tensor& given : {positive + positive.t(), positive.tril()}) {
    const auto probed = [&] { (void)gradcheck([](Tensor m) { return linalg::eigvalsh(m); }, {given}, {.eps = 1e-3}); };
    CHECK(error_of(probed) == "");
  }
}
