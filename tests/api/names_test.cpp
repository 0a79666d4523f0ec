// The names that only spell another op, or another form of one, and the types of options and results.
#include <inlay/all.h>

#include "testing.h"

using namespace inlay;
using namespace testing;

// An in-place form writes what its op gives, and gives its target.
#define CHECK_IN_PLACE(start, op, op_, ...)                           \
  [&] {                                                               \
    const Tensor target = (start).clone();                            \
    const Tensor wanted = (start).op(__VA_ARGS__).to(target.dtype()); \
    CHECK(equal(target.op_(__VA_ARGS__), wanted));                    \
    CHECK(equal(target, wanted));                                     \
    CHECK_FALSE(equal(target, start));                                \
  }()

TEST_CASE("in-place forms store what their ops give") {
  const Tensor x = make({{5.5, -2.0}, {3.0, 0.0}});
  const Tensor y = make({3.0, -2.0});
  CHECK_IN_PLACE(x, atan2, atan2_, y);
  CHECK_IN_PLACE(x, hypot, hypot_, y);
  CHECK_IN_PLACE(x, copysign, copysign_, -y);
  CHECK_IN_PLACE(x, nextafter, nextafter_, y);
  CHECK_IN_PLACE(x, floor_divide, floor_divide_, y);
  CHECK_IN_PLACE(x, fmod, fmod_, y);
  CHECK_IN_PLACE(x, pow, pow_, 2);
  CHECK_IN_PLACE(x, clamp_max, clamp_max_, 1);
  CHECK_IN_PLACE(abs(x) + 1, polygamma, polygamma_, 1);
  CHECK_IN_PLACE(x, eq, eq_, y);
  CHECK_IN_PLACE(x, ne, ne_, y);
  CHECK_IN_PLACE(x, lt, lt_, y);
  CHECK_IN_PLACE(x, le, le_, y);
  CHECK_IN_PLACE(x, gt, gt_, y);
  CHECK_IN_PLACE(x, ge, ge_, y);
  CHECK_IN_PLACE(x, logical_and, logical_and_, y);
  CHECK_IN_PLACE(x, logical_or, logical_or_, y);
  CHECK_IN_PLACE(x, logical_xor, logical_xor_, y);
  CHECK_IN_PLACE(x, logical_not, logical_not_);
  CHECK_IN_PLACE(x, cumsum, cumsum_, 1);
  CHECK_IN_PLACE(x, cumprod, cumprod_, 0);
  CHECK_IN_PLACE(x, tril, tril_);
  CHECK_IN_PLACE(x, triu, triu_);
  CHECK_IN_PLACE(x, index_copy, index_copy_, 0, make({1}), y.unsqueeze(0));
  const Tensor bits = make({12, 5});
  CHECK_IN_PLACE(bits, bitwise_and, bitwise_and_, 6);
  CHECK_IN_PLACE(bits, bitwise_or, bitwise_or_, 6);
  CHECK_IN_PLACE(bits, bitwise_xor, bitwise_xor_, 6);
  CHECK_IN_PLACE(bits, bitwise_not, bitwise_not_);
  CHECK_IN_PLACE(bits, bitwise_left_shift, bitwise_left_shift_, 1);
  CHECK_IN_PLACE(bits, bitwise_right_shift, bitwise_right_shift_, 1);
}

TEST_CASE("second names of ops") {
  const Tensor bits = make({12, 5});
  CHECK_VALUES(stack({bitwise_or(bits, 6), bitwise_xor(bits, 6), bitwise_not(bits)}), {14, 7, 10, 3, -13, -6});
  CHECK_VALUES(stack({bitwise_left_shift(bits, 1), bitwise_right_shift(bits, 1)}), {24, 10, 6, 2});
  const Tensor a = make({{1.0, 2.0}, {0.0, 4.0}});
  CHECK_VALUES(stack({clamp_min(a, 1.5), clamp_max(a, 1.5)}), {1.5, 2, 1.5, 4, 1, 1.5, 0, 1.5});
  CHECK_VALUES(mm(a, a), {1, 10, 0, 16});
  CHECK_VALUES(bmm(broadcast_to(a, {2, 2, 2}), stack({a, -a})), {1, 10, 0, 16, -1, -10, 0, -16});
  CHECK(allclose(pinverse(a), make({{1.0, -0.5}, {0.0, 0.25}}), {.atol = 1e-6}));
  CHECK_VALUES(linalg::vector_norm(a, 1, 0), {1, 6});
  CHECK(a.reshape_as(zeros({4})).view_as(zeros({1, 4})).shape() == Shape{1, 4});
  CHECK_VALUES(nn::one_hot(make({2, 0})), {0, 0, 1, 1, 0, 0});
  CHECK(promote_types(uint8, int8) == int16);
}

TEST_CASE("windows over one and three axes") {
  const Tensor cube = arange(8, on()).view({1, 1, 2, 2, 2});
  CHECK_VALUES(nn::avg_pool3d(cube, 2), {3.5});
  CHECK_VALUES(nn::adaptive_avg_pool3d(cube, {2, 1, 1}), {1.5, 5.5});
  CHECK_VALUES(nn::adaptive_max_pool3d(cube, {1, 2, 1}), {5, 7});
  CHECK_VALUES(nn::adaptive_max_pool2d(cube[0], 1), {3, 7});
  CHECK_VALUES(nn::adaptive_avg_pool1d(cube.view({1, 8}), 2), {1.5, 5.5});
  CHECK_VALUES(nn::conv_transpose3d(full({1, 1, 1, 1, 1}, 2, on()), cube), {0, 2, 4, 6, 8, 10, 12, 14});
}

TEST_CASE("options and results have types that a program can name") {
  const Tensor a = make({{2.0, 0.0}, {0.0, -3.0}});
  const linalg::QR factors = linalg::qr(a);
  const linalg::Eigenpairs pairs = linalg::eigh(a);
  const linalg::SVD parts = linalg::svd(a);
  const linalg::LeastSquares fit = linalg::lstsq(a, make({4.0, 3.0}));
  const SignAndLog determinant = slogdet(a);
  const ValuesAndIndices largest = a.max(1);
  const Unique distinct = unique(a);
  const Histogram counted = histogram(a, 2, HistogramOptions{.density = true});
  CHECK_VALUES(abs(factors.r), {2, 0, 0, 3});
  CHECK_VALUES(pairs.eigenvalues, {-3, 2});
  CHECK_VALUES(parts.s, {3, 2});
  CHECK_VALUES(fit.solution, {2, -1});
  CHECK_VALUES(determinant.sign, {-1});
  CHECK_VALUES(largest.indices, {0, 0});
  CHECK_VALUES(distinct.counts, {1, 2, 1});
  CHECK(allclose(counted.hist, make({0.1, 0.3})));
  CHECK_VALUES(a.var(0, VarOptions{.correction = 0}), {1, 2.25});
  CHECK(allclose(cross_entropy(a, make({0, 1}), CrossEntropyOptions{.ignore_index = 1}), make(0.126928)));
}

TEST_CASE("EnableGrad undoes NoGrad, a generator's state can be put back, and an optimizer counts its groups") {
  const Tensor x = ones({2}, on()).requires_grad_();
  const NoGrad off;
  CHECK_FALSE((x * 2).requires_grad());
  const EnableGrad on_again;
  CHECK((x * 2).requires_grad());

  const Generator before = random_state();
  const Tensor first = rand({3}, on());
  set_random_state(before);
  CHECK(equal(rand({3}, on()), first));
  CHECK(SGD({x}, {.lr = 0.1}).group_count() == 1);
}
