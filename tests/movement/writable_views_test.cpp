// Writes through diagonal, unfold, movedim and their kin.
#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("a write through a diagonal, a window or a chunk reaches the tensor") {
  const Tensor t = zeros({3, 4}, on());
  t.diagonal(1).fill_(1);
  t.movedim(0, 1)[0] = 2;
  t.unfold(1, 2, 2)[{2, 1}] += 3;
  t.chunk(2)[0].select(1, -1).sub_(1);
  CHECK_VALUES(t, {2, 1, 0, -1, 2, 0, 1, -1, 2, 0, 3, 4});
  CHECK_ERROR(t.unfold(1, 2, 1).add_(1), "overlap");
  CHECK_ERROR(t.t().view({12}), "view", "reshape");
}

TEST_CASE("a write through a diagonal or a window is differentiable") {
  const auto write = [](const Tensor& t, const Tensor& v) {
    t.diagonal().mul_(v);
    t.unfold(1, 1, 2)[0] = v[0];
    return t.unfold(0, 2, 1).square();
  };
  CHECK(gradcheck(write, {leaf({{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}), leaf({2, 3, 4})}, {.order = 2}).message == "");
}

TEST_CASE("cat skips a tensor of shape [0]") {
  Tensor rows = zeros({0}, on());
  for (int i = 0; i < 2; ++i) rows = cat({rows, full({2, 1}, i, on())}, 1);
  CHECK(rows.shape() == Shape{2, 2});
  CHECK_VALUES(rows, {0, 1, 0, 1});
  CHECK_ERROR(cat({zeros({0, 3}, on()), rows}), "[0, 3]", "[2, 2]");
}
