// Slips that compile are errors that change nothing, and the harmless forms beside them work.
#include <inlay/all.h>

#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("an assignment to a part of a temporary copy is refused") {
  const Tensor t = make({{1.0, -2.0}, {3.0, 4.0}});
  const Tensor z = t.to(complex64);
  CHECK_ERROR(z.conj()[0] = 5, "lost");
  CHECK_ERROR(t.t().flatten()[0] = 5, "lost");
  CHECK_ERROR(t.to(float64)[t > 0] += 1, "lost");
  CHECK_ERROR((t + 1)[0][0] = 5, "lost");
  CHECK_VALUES(t, {1, -2, 3, 4});
  t.flatten()[0] = 5;
  t.to(float32).t()[t > 3] = 6;
  t.detach()[1][0] += 1;
  CHECK_VALUES(t, {6, -2, 4, 6});
}

TEST_CASE("an in-place method of a temporary copy is refused") {
  const Tensor t = make({{1.0, -2.0}, {3.0, 4.0}}), rows = make({true, false});
  const Tensor z = t.to(complex64);
  CHECK_ERROR(t[t > 0].add_(1), "add_", "lost");
  CHECK_ERROR(t[t[0].argmax()].zero_(), "lost");
  CHECK_ERROR(t[rows].clamp_(0, 1), "lost");
  CHECK_ERROR(t[rows].index_fill_(0, make({0}), 1), "lost");
  CHECK_ERROR(t[rows].t().exp_(), "lost");
  CHECK_ERROR(flatten(t[rows]).narrow(0, 0, 1).fill_(1), "lost");
  CHECK_ERROR(t[rows][0].mul_(2), "lost");
  CHECK_ERROR(t.t().reshape({4}).zero_(), "lost");
  CHECK_ERROR(z.conj().zero_(), "lost");
  CHECK_ERROR(z.adjoint().real() += 1, "lost");
  CHECK_ERROR(t[rows].t()[0] = 1, "lost");
  CHECK_ERROR((t * 2).view({4})[0] = 1, "lost");
  CHECK_ERROR(t[rows].t() %= 2, "lost");
  CHECK_VALUES(t, {1, -2, 3, 4});

  const Tensor named = t[rows];
  CHECK_VALUES(named.t().add_(1), {2, -1});
  CHECK_VALUES(named, {2, -1});
  CHECK_VALUES(t[rows].clone().add_(1), {2, -1});
  CHECK_VALUES((t * 2).view({4}).add_(1), {3, -3, 7, 9});
  CHECK_VALUES(t.t().contiguous().neg_(), {-1, -3, 2, -4});
  t.reshape({4})[0].zero_();
  CHECK_VALUES(t, {0, -2, 3, 4});
}

TEST_CASE("a complex value is refused by a real target, under every spelling") {
  const Tensor t = make({0.0, 0.0});
  const Tensor z = make({1.0, 2.0}) * std::complex(0.0, 1.0);
  const Tensor all = t == 0, index = make({0, 1});
  const std::function<void()> writes[] = {[&] { t[":"] = z; },
                                          [&] { t[all] = z; },
                                          [&] { t[all] = z[0]; },
                                          [&] { t[index] = z; },
                                          [&] { t.copy_(z); },
                                          [&] { t.masked_fill(all, z); },
                                          [&] { t.masked_scatter_(all, z); },
                                          [&] { t.scatter_add_(0, index, z); },
                                          [&] { t.index_put_(all, z, true); },
                                          [&] { t.index_put_(index, z, true); }};
  for (const auto& write : writes) CHECK_ERROR(write(), "complex64", "imaginary");
  CHECK_VALUES(t, {0, 0});
}

TEST_CASE("comparisons do not chain") {
  const Tensor x = make({-1.0, 0.5, 2.0}), mask = x > 0;
  CHECK_ERROR((0 < x) < 1, "(0 < x) & (x < 1)");
  CHECK_ERROR((x >= x) >= x, "chain");
  CHECK_ERROR((x == x) == 2, "chain");
  CHECK_VALUES(mask > 0, {0, 1, 1});
  CHECK_VALUES((x > 0) == (x > 1), {1, 0, 1});
  CHECK_VALUES((x > 0) > (x > 1), {0, 1, 0});
  CHECK_VALUES((x > 0) == make({1.0, 1.0, 0.0}), {0, 1, 0});
}
