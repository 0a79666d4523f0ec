// det and its derivatives, at singular matrices and at the ends of the range.
#include <inlay/linalg.h>

#include <cmath>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

Tensor det_of(const Tensor& a) { return linalg::det(a); }

// Of 3 x 3 matrices, with no division: each row is the cross product of the other two.
Tensor cofactors_by_cross(const Tensor& a) { return linalg::cross(a.roll(-1, -2), a.roll(-2, -2)); }
Tensor det_by_cross(const Tensor& a) { return (a * cofactors_by_cross(a)).select(-2, 0).sum(-1); }

// The derivative of one order more than there are directions.
Tensor derivative(Tensor (*f)(const Tensor&), const Tensor& at, const std::vector<Tensor>& directions) {
  const Tensor x = at.detach().requires_grad_();
  Tensor found = grad(f(x).sum().real(), {x}, {.create_graph = true})[0];
  for (const Tensor& direction : directions)
    found = grad((found * direction).sum().real(), {x}, {.create_graph = true})[0];
  return found.detach();
}

// Small integers, of rank 2, 1 and 0 among others.
Tensor singular_matrices(DType dtype) {
  const auto integers = [&](const Shape& shape) {
    const Tensor drawn = randint(-4, 5, shape, on(int64)).to(dtype);
    return is_complex(dtype) ? drawn + randint(-2, 3, shape, on(int64)).to(dtype) * std::complex(0.0, 1.0) : drawn;
  };
  const int64_t count = device() == Device() ? 200 : 12;
  return cat({integers({count, 3, 2}).matmul(integers({count, 2, 3})), integers({8, 3, 1}).matmul(integers({8, 1, 3})),
              zeros({1, 3, 3}, on(dtype)), make({{{0, 1, 0}, {0, 0, 1}, {0, 0, 0}}}).to(dtype), integers({4, 3, 3})});
}

}  // namespace

TEST_CASE("a determinant's gradient is the matrix of cofactors, at any rank") {
  manual_seed(1);
  for (const DType dtype : {float64, complex128, float32, complex64}) {
    CAPTURE(dtype);
    const Tensor a = singular_matrices(dtype);
    const Tolerance tolerance = {.rtol = 0, .atol = dtype == float32 || dtype == complex64 ? 2e-3 : 1e-10};
    const Tensor expected = cofactors_by_cross(a).conj();
    CHECK(allclose(derivative(det_of, a, {}), expected, tolerance));
    for (int64_t k = 0; k < 12; ++k) CHECK(allclose(derivative(det_of, a[k], {}), expected[k], tolerance));
  }
  CHECK_VALUES(slope(det_of, leaf({{0}})), {1});
  CHECK_VALUES(linalg::det(zeros({0, 0}, on())), {1});
  const Tensor shift = ones({11}, on(float64)).diag(1);
  CHECK(allclose(slope(det_of, shift), -ones({1}, on(float64)).diag(-11), {.rtol = 0, .atol = 1e-14}));
}

TEST_CASE("a determinant's second derivative is right at and near singular matrices") {
  manual_seed(2);
  for (const DType dtype : {float64, complex128}) {
    for (const double distance : {0.0, 1e-13, 1e-7}) {
      CAPTURE(dtype, distance);
      const Tensor singular = singular_matrices(dtype);
      const Tensor a = singular + distance * randn_like(singular);
      const Tensor direction = randn_like(a);
      CHECK(allclose(derivative(det_of, a, {direction}), derivative(det_by_cross, a, {direction}),
                     {.rtol = 0, .atol = 1e-10}));
    }
  }
  for (const Tensor& a :
       {leaf({{0, 0}, {0, 0}}), leaf({{0.1, 0.3}, {0.7, 2.1}}), leaf({{1e100, 1e100}, {1e-100, 3e-100}})})
    CHECK_VALUES(derivative(det_of, a, {make({{1, 2}, {3, 4}}, float64)}), {4, -3, -2, 1}, 1e-12);
  const Tensor of_rank_three = randn({5, 3}, on(float64)).matmul(randn({3, 5}, on(float64)));
  CHECK(gradcheck(det_of, {of_rank_three}, {.order = 2}).message == "");
}

TEST_CASE("a determinant's third derivative is right, or not finite") {
  manual_seed(3);
  const Tensor a = cat({singular_matrices(complex128), randn({4, 3, 3}, on(complex128))});
  const std::vector directions = {randn_like(a), randn_like(a)};
  const Tensor found = derivative(det_of, a, directions);
  const Tensor is_right = (found - derivative(det_by_cross, a, directions)).abs() < 1e-6;
  CHECK((is_right | ~found.isfinite()).all().item<bool>());
  CHECK(is_right["-4:"].all().item<bool>());
}

TEST_CASE("a determinant and its gradient do not overflow or vanish on the way") {
  CHECK_VALUES(linalg::det(make({1e200, 1e200, 1e-200, 1e-200}, float64).diag()), {1}, 1e-14);
  CHECK_VALUES(linalg::det(make({1e-200, 1e-200, 1e200, 1e200}, complex128).diag()).real(), {1}, 1e-14);
  CHECK_VALUES(linalg::det(make({{3e38, 3e38}, {-1e-30, 1e-30}})), {6e8}, 1e-6);
  CHECK_VALUES(linalg::det(make({1e300, 1e300, 0.}, float64).diag()), {0});
  CHECK_VALUES(linalg::det(cat({full({120}, 1024, on()), full({120}, 1. / 1024, on())}).diag()), {1});

  CHECK_VALUES(slope(det_of, make({{1e20, 2.}, {3., 1e20}})), {1e20, -3, -2, 1e20}, 1e-6);
  CHECK_VALUES(slope(det_of, make({{1e-30, 0.}, {0., 2e-30}})), {2e-30, 0, 0, 1e-30}, 1e-6);
  CHECK_VALUES(slope(det_of, leaf({{1e200, 2.}, {3., 1e200}})), {1e200, -3, -2, 1e200}, 1e-14);
  CHECK_VALUES(slope(det_of, leaf({{1e200, 2e200}, {2e200, 4e200}})), {4e200, -2e200, -2e200, 1e200}, 1e-14);
  CHECK_VALUES(slope(det_of, leaf({{1e-20, 2e-20}, {0., 0.}})), {0, 0, -2e-20, 1e-20}, 1e-14);
}
