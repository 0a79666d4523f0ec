// Gradients of factorisations whose factors are not unique: each is right, or is not finite.
#include <inlay/linalg.h>

#include <cmath>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

using Function = std::function<Tensor(const Tensor&)>;

bool is_all_finite(const Tensor& t) { return t.isfinite().all().item<bool>(); }

bool is_near(const Tensor& found, const Tensor& expected) {
  const double tolerance = real(found).dtype() == float32 ? 3e-3 : 2e-6;
  return ((found - expected).norm() <= tolerance * expected.norm()).item<bool>();
}

// Symmetric, with these eigenvalues.
Tensor with_spectrum(const Tensor& values) {
  const Tensor q = linalg::qr(randn({values.size(0), values.size(0)}, on(float64))).q;
  return (q * values).matmul(q.t());
}

Tensor by_eigh(const Tensor& a, const Function& f) {
  const auto [values, vectors] = linalg::eigh(a + a.t());
  return (vectors * f(values)).matmul(vectors.t());
}

Tensor put_together(const Tensor& a) {
  const auto [u, s, vh] = linalg::svd(a, false);
  return (u * s).matmul(vh);
}

}  // namespace

TEST_CASE("the gradient of a function of a matrix near a tie is right, or not finite") {
  manual_seed(1);
  for (const DType dtype : {float64, float32}) {
    for (const double gap : {0.0, 1e-15, 1e-13, 1e-11, 1e-9, 1e-7, 1e-6, 1e-5, 1e-4, 1e-2}) {
      CAPTURE(dtype, gap);
      const Tensor a = with_spectrum(make({1., 1 + gap, 3.}, float64)).to(dtype);
      const Tensor weights = randn({3, 3}, on(dtype));
      const auto squared = [&](const Tensor& x) { return by_eigh(x, [](const Tensor& v) { return v * v; }) * weights; };
      const auto plain = [&](const Tensor& x) { return (x + x.t()).matmul(x + x.t()) * weights; };
      const bool may_be_lost = gap < (dtype == float32 ? 1e-3 : 1e-8);
      const auto check = [&](const Tensor& found, const Tensor& expected, bool may_fail) {
        CHECK((is_near(found, expected) || (may_fail && !is_all_finite(found))));
      };
      check(slope(squared, a), slope(plain, a), may_be_lost);
      check(slope([&](const Tensor& x) { return put_together(x) * weights; }, a), weights, may_be_lost);
      const auto bend = [&](const Function& f) { return hessian([&](const Tensor& x) { return f(x).sum(); }, a); };
      check(bend(squared), bend(plain), dtype == float32 || gap < 1e-3);
    }
  }
}

TEST_CASE("a tie at which a function of a matrix is 0 gives no gradient of 0") {
  const auto logarithm = [](const Tensor& x) { return by_eigh(x / 2, [](const Tensor& v) { return v.log(); }); };
  CHECK(!is_all_finite(slope(logarithm, leaf({{1, 0, 0}, {0, 1, 0}, {0, 0, 2}}))));
  CHECK(!is_all_finite(slope([&](const Tensor& x) { return logarithm(x)[{0, 1}]; }, leaf({{1, 0}, {0, 1}}))));
  CHECK(!is_all_finite(slope(put_together, leaf({{1, 0}, {0, 0}, {0, 0}}))));
}

TEST_CASE("a tie does no harm to a loss of the values, or of other vectors") {
  manual_seed(2);
  const Tensor a = with_spectrum(make({0, 0, 2, 2, 5}, float64));
  const auto check = [&](const Function& f, const Tensor& at) { CHECK(gradcheck(f, {at}).message == ""); };
  check([](const Tensor& x) { return linalg::eigh(x + x.t()).eigenvalues.exp().sum(); }, a / 4);
  check([](const Tensor& x) { return linalg::svd(x).s.square().sum(); }, a);
  check(
      [](const Tensor& x) {
        const auto [values, vectors] = linalg::eigh(x + x.t());
        return vectors[{":", 4}].square() * values[4];
      },
      a);
  check(
      [](const Tensor& x) {
        const auto [u, s, vh] = linalg::svd(x);
        return u[{":", 0}].outer(vh[0]) * s[0];
      },
      cat({a, a}));
  // The vector that a matrix takes to 0.
  const Tensor of_rank_two = randn({5, 2}, on(complex128)).matmul(randn({2, 3}, on(complex128)));
  check([](const Tensor& x) { return linalg::svd(x).vh[2].abs(); }, of_rank_two);
  // A matrix that the loss leaves out.
  const Tensor batch = stack({eye(2, on(float64)), make({{1, 2}, {2, 5}}, float64)});
  check([](const Tensor& x) { return linalg::eigh(x + x.transpose()).eigenvectors[1].square(); }, batch);
}

TEST_CASE("a large matrix in float32 keeps its gradient, though some of its values are close") {
  manual_seed(3);
  const int64_t side = device() == Device() ? 300 : 30;
  const Tensor a = randn({side, side}, on());
  const Tensor weights = randn_like(a);
  CHECK(is_near(slope([&](const Tensor& x) { return put_together(x) * weights; }, a), weights));
  const auto same = [&](const Tensor& x) { return by_eigh(x, [](const Tensor& v) { return v; }) * weights; };
  CHECK(is_near(slope(same, a), weights + weights.t()));
}

TEST_CASE("a factor that is arbitrary has no finite gradient") {
  manual_seed(4);
  CHECK(!is_all_finite(slope([](const Tensor& x) { return linalg::svd(x).u.square()[{0, 3}]; }, randn({4, 2}, on()))));
  const auto with_phase = [](const Tensor& x) { return linalg::eigh(x + x.adjoint()).eigenvectors.real(); };
  CHECK(!is_all_finite(slope(with_phase, randn({3, 3}, on(complex128)))));
  const auto product = [](const Tensor& x) {
    const auto [q, r] = linalg::qr(x);
    return q.matmul(r);
  };
  CHECK(!is_all_finite(slope(product, leaf({{0.1, 0.3}, {0.7, 2.1}, {0.3, 0.9}}))));
}
