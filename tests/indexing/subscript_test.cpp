// Where C++ and Python differ, a subscript means what it means in Python, or is refused.
#include <inlay/fusion.h>

#include <algorithm>
#include <future>
#include <limits>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

template <class K>
concept Subscript = requires(Tensor t, K key) {
  t[key];
};
static_assert(Subscript<int> && Subscript<size_t> && Subscript<bool> && Subscript<Tensor> &&
              Subscript<std::vector<int>>);
static_assert(!Subscript<double> && !Subscript<char> && !std::is_constructible_v<bool, Tensor>);

using Names = std::vector<std::string>;

Tensor counting(const Shape& shape) { return arange(ones(shape).numel(), on()).reshape(shape); }

Names route_of(const std::function<void()>& assignment) {
  const Trace trace;
  assignment();
  return trace.ops();
}

}  // namespace

TEST_CASE("every spelling of an index") {
  const Tensor t = counting({2, 3});
  CHECK(values(t[{1, 2}]) == Values{5});
  CHECK(values(t[{{1, 0}}]) == Values{3, 4, 5, 0, 1, 2});
  CHECK(values(t[{0, {size_t{2}, 0}}]) == Values{2, 0});
  CHECK(values(t[{{true, false}}]) == Values{0, 1, 2});
  CHECK(t[{{{0, 1}, {1, 1}}}].shape() == Shape{2, 2, 3});
  CHECK(values(t[std::vector<size_t>{1}]) == Values{3, 4, 5});
  CHECK(values(t[{" ::-1", "+1 : None"}]) == Values{4, 5, 1, 2});
  CHECK(values(t[{"...", "-1"}]) == Values{2, 5});
  CHECK(values(t[{std::string("1:"), Slice(None, 1)}]) == Values{3});
  CHECK(t[{None, Ellipsis, "None"}].shape() == Shape{1, 2, 3, 1});
  CHECK(t[true].shape() == Shape{1, 2, 3});
  CHECK(t[false].shape() == Shape{0, 2, 3});
  CHECK(values(t[make({1, 0, 1}, uint8)][{":", 0}]) == Values{3, 0, 3});
}

TEST_CASE("slices clip at any magnitude") {
  const Tensor t = counting({4});
  constexpr int64_t least = std::numeric_limits<int64_t>::min(), most = std::numeric_limits<int64_t>::max();
  CHECK(values(t[Slice(least, most, most)]) == Values{0});
  CHECK(values(t[Slice(most, least, least)]) == Values{3});
  CHECK(values(t[Slice(1, SIZE_MAX)]) == Values{1, 2, 3});
  CHECK(values(t["-99999999999999999999999:2"]) == Values{0, 1});
  CHECK_ERROR(t[SIZE_MAX], "out of range");
  CHECK_ERROR(t[least], "out of range");
}

TEST_CASE("advanced axes go where NumPy puts them") {
  const Tensor t = counting({2, 3, 4}), mask = make({true, false, false, true});
  CHECK(t[{0, ":", mask}].shape() == Shape{2, 3});
  CHECK(t[{":", 0, mask}].shape() == Shape{2, 2});
  CHECK(t[{":", {0, 1, 2}, Ellipsis, {1, 2, 3}}].shape() == Shape{3, 2});
  t[{0, ":", mask}] = make({-1, -2, -3});
  CHECK(values(t[{0, ":", 3}]) == Values{-1, -2, -3});
}

TEST_CASE("a bad key is refused at once, with its line") {
  const Tensor t = counting({2, 3});
  CHECK_ERROR(t["1:x"], "1:x", "subscript_test.cpp:" + std::to_string(__LINE__));
  CHECK_ERROR(t["1:, 2"], "each axis");
  CHECK_ERROR(t["::0"], "step");
  CHECK_ERROR((t[{0, 0, 0}]), "3 axes", "[2, 3]");
  CHECK_ERROR((t[{Ellipsis, Ellipsis}]), "one ellipsis");
  CHECK_ERROR((t[{0, 3}]), "index 3", "axis 1", "size 3");
  CHECK_ERROR(t[make({0, 77})], "77", "subscript_test.cpp:" + std::to_string(__LINE__));
  CHECK_ERROR((t[{make(2), make({false, false, false})}]), "index 2");
  CHECK_ERROR(t[make({1.0})], "float32");
  CHECK_ERROR(t[make({true})], "[1]", "[2, 3]");
  CHECK_ERROR((t[{{0, 1}, {0, 1, 2}}]), "[2]", "[3]");
  CHECK_ERROR(t[std::vector<Index>(15, None)], "16 axes");
  CHECK_ERROR(t[zeros(std::vector<int>(max_rank, 1), on(int64))], "16 axes");
  CHECK_THROWS_AS(t[2], IndexError);
}

TEST_CASE("an assignment is one op, its route") {
  const Tensor t = counting({2, 3}), mask = t > 3, rows = make({true, false}), one = make(7.0),
               row = make({1., 2., 3.});
  const Tensor two = make({8., 9.}), column = two.unsqueeze(1), columns = make({true, false, true});
  CHECK(route_of([&] { t[0] = 1; }) == Names{"fill_"});
  CHECK(route_of([&] { t[0] = row; }) == Names{"copy_"});
  CHECK(route_of([&] { t[mask] = 1; }) == Names{"masked_fill_"});
  CHECK(route_of([&] { t[mask] = one; }) == Names{"masked_fill_"});
  CHECK(route_of([&] { t[rows] = row; }) == Names{"masked_fill_"});
  CHECK(route_of([&] { t[{":", columns}] = column; }) == Names{"masked_fill_"});
  CHECK(route_of([&] { t[true] = row; }) == Names{"masked_fill_"});
  CHECK(route_of([&] { t[mask] = two; }) == Names{"index_put_"});
  CHECK(route_of([&] { t[{{1, 0}}] = 1; }) == Names{"index_put_"});
  CHECK(route_of([&] { t[std::vector{1, 0}] = 1; }) == Names{"index_put_"});
  CHECK(route_of([&] { t[mask] += 1; }) == Names{"masked_add_"});
  CHECK(route_of([&] { t[mask] /= two; }) == Names{"index_put_"});
  CHECK(route_of([&] { (void)t[mask]; }).empty());
  const NoFusion at_once;
  CHECK(route_of([&] { t[mask].sum(); }) == Names{"masked_select", "sum"});
}

TEST_CASE("a lazy read gives the values of its line") {
  const Tensor t = make({1., 2., 3.}), mask = make({true, false, true}), index = make({2});
  const Tensor picked = t[mask], listed = t[index];
  index[0] = 0;
  t[Ellipsis] = 0;
  const Tensor counted = t[mask];
  mask[Ellipsis] = false;
  CHECK(values(picked) == Values{1, 3});
  CHECK(values(listed) == Values{3});
  CHECK(counted.numel() == 2);
}

TEST_CASE("a later write to an index changes no read, write or gradient that it served") {
  const Tensor x = leaf({1, 2, 3}), v = leaf({5, 6}), t = make({1., 2., 3.}), index = make({2, 0});
  const Tensor picked = x[index], gathered = x.gather(0, index), y = x * 1;
  CHECK(picked.numel() == 2);
  y[index] = v;
  Tensor pending = t[index];
  index += 1000;
  std::move(pending) = 9;
  CHECK(values(t) == Values{9, 2, 9});
  ((picked + gathered).sum() + (y * make({10, 20, 30})).sum()).backward();
  CHECK(values(x.grad()) == Values{2, 20, 2});
  CHECK(values(v.grad()) == Values{30, 10});
}

TEST_CASE("threads that each keep an index in one row of a tensor read through their own", "[threads]") {
  constexpr int64_t n = 1 << 14;
  const Tensor t = arange(n), rows = zeros({2, n}, {int64});
  const auto count_wrong = [&](int row) {
    const Tensor index = rows[row];
    int wrong = 0;
    for (int step = 0; step < 500; ++step) {
      index.copy_(t);
      const Tensor picked = t[index];
      index.fill_(int64_t{1} << 40);
      wrong += equal(picked, t) ? 0 : 1;
    }
    return wrong;
  };
  auto other = std::async(std::launch::async, count_wrong, 1);
  CHECK(count_wrong(0) == 0);
  CHECK(other.get() == 0);
}

TEST_CASE("a tensor may be its own index") {
  const Tensor t = make({1, 2, 0}), u = t.clone(), w = t.clone();
  t[t] = make({700, 800, 900});
  u[u["0:2"]] += 1000;
  w.scatter_add_(0, w, make({700, 800, 900}));
  CHECK(values(t) == Values{900, 700, 800});
  CHECK(values(u) == Values{1, 1002, 1000});
  CHECK(values(w) == Values{901, 702, 800});
}

TEST_CASE("one bad index is found anywhere in a long list") {
  for (const int at : {0, 2048, 99'999}) {
    const Tensor t = ones({5}, on()), index = zeros({100'000}, on(int64));
    index[at] = 5;
    CHECK_ERROR(t[index] = 7, "5 is", "out of range");
    CHECK(values(t) == Values(5, 1));
    index[at] = -1;
    t[index] = 7;
    CHECK(values(t) == Values{7, 1, 1, 1, 7});
  }
}

TEST_CASE("a read keeps the grad mode and the history of its line") {
  const Tensor x = leaf({1, 2, 3}), y = x * 1, tracked = y[{{0, 2}}];
  Tensor untracked;
  {
    const NoGrad guard;
    untracked = y[{{0}}];
    CHECK(tracked.requires_grad());
  }
  const Tensor early = y["0:1"][{{0}}];
  y["1:"] *= 5;
  (tracked.sum() + early).backward();
  CHECK(values(x.grad()) == Values{2, 0, 1});
  CHECK(!untracked.requires_grad());
}

TEST_CASE("a read that is used or stored lets go of its source") {
  const int64_t before = memory_stats(device()).current_bytes;
  const Tensor picked = zeros({100'000}, on())[{{0}}];
  CHECK(values(picked) == Values{0});
  std::vector<Tensor> stored;
  stored.push_back(ones({100'000}, on())[{{0}}]);
  CHECK(memory_stats(device()).current_bytes - before < 2000);
}

TEST_CASE("only the subscript itself writes back") {
  const Tensor t = make({1., 2., 3.}), mask = make({true, false, true});
  Tensor named = t[mask];
  named = named + 1;
  named += 1;
  CHECK_ERROR(t[mask].add_(1), "lost");
  CHECK_VALUES((t * 2)["1:"].add_(1), {5, 7});
  CHECK_ERROR((t * 2)["1:"] += 1, "lost");
  CHECK_ERROR((t * 2)["1:"].view({2, 1})[0] = 1, "lost");
  std::vector<Tensor> parts = {t[0], t[1], t[mask]};
  std::rotate(parts.begin(), parts.begin() + 1, parts.end());
  parts.erase(parts.begin());
  CHECK(values(t) == Values{1, 2, 3});

  CHECK_ERROR(t[mask][0] = 1, "copy", "subscript_test.cpp:");
  CHECK_ERROR(t[mask][":"][{{0}}] += 1, "copy");
  CHECK_ERROR((t * 2) = 1, "temporary", "subscript_test.cpp:");
  CHECK_ERROR(t.clone() = t, "temporary", "subscript_test.cpp:");

  Tensor moved = t[mask];
  const Tensor copy = moved;
  std::move(moved) = 9;
  CHECK(values(t) == Values{9, 2, 9});
  CHECK(values(copy) == Values{1, 3});
  Tensor used = t[mask];
  CHECK(used.numel() == 2);
  CHECK_ERROR(std::move(used) = 0, "used");
}

TEST_CASE("braces assign in the target's dtype") {
  const Tensor t = zeros({3}, on(float64));
  t[{{2, 0}}] = {0.1, 0.2};
  CHECK(values(t) == Values{0.2, 0, 0.1});
}

TEST_CASE("a fault in the data leaves the target alone, and the next op works") {
  const Tensor t = zeros({3}, on());
  CHECK_ERROR(t[make({0, 77})] = 1, "77", "subscript_test.cpp:" + std::to_string(__LINE__));
  CHECK_ERROR(t[make({0, -4})] += 1, "-4");
  CHECK_ERROR(t[t < 1] = ones({41}, on()), "41 values", "3 positions", "subscript_test.cpp:");
  CHECK_ERROR(t.masked_scatter_(t < 1, ones({2}, on())), "has 2", "selects 3");
  t[0] = 1;
  CHECK(values(t) == Values{1, 0, 0});
}

TEST_CASE("a write into a tensor that overlaps itself is refused, whatever the key") {
  const Tensor base = make({1., 2.}), wide = base.expand({3, 2});
  CHECK_ERROR(wide[wide > 1] = 0, "overlaps itself", "subscript_test.cpp:");
  CHECK_ERROR(wide[{{0}}] = 0, "overlaps itself");
  CHECK_ERROR(wide += 1, "overlaps itself");
  CHECK_ERROR(wide[0] = 0, "overlaps itself", "subscript_test.cpp:");
  CHECK_ERROR(wide[0][1] += 1, "overlaps itself");
  CHECK_ERROR(wide[0][{{1}}] = 1, "overlaps itself");
  CHECK_ERROR(wide.index_put_({0, {1}}, 0), "overlaps itself");
  CHECK(values(base) == Values{1, 2});
}

TEST_CASE("CPU indices and 0-d values serve any device; no other mix does") {
  const Tensor t = counting({2, 3});
  t[tensor({true, false})] = tensor(7);
  CHECK(values(t[tensor({0})]) == Values{7, 7, 7});
  const Tensor meta = zeros({2, 3}, {.device = "meta"});
  CHECK(meta[{tensor({0, 1, 1}), 0}].shape() == Shape{3});
  CHECK(meta[true].shape() == Shape{1, 2, 3});
  CHECK(meta[{{true, false}}].shape() == Shape{1, 3});
  meta[{{true, false}}] = 1;
  CHECK_ERROR(meta[tensor({2})], "index 2");
  CHECK_ERROR(meta[0] = ones({3}), "meta", "cpu");
  CHECK_ERROR(meta + ones({3}), "meta", "cpu");
  CHECK_ERROR(t[zeros({1}, {int64, "meta"})], "meta");
}

TEST_CASE("a mask's axis of size 0 picks nothing from a longer one") {
  const Tensor t = ones({2, 3, 4}, on(float64)).requires_grad_().clone();
  const auto mask = [](const Shape& shape) { return ones(shape, on(bool_)); };
  CHECK(t[mask({0})].shape() == Shape{0, 3, 4});
  CHECK(t[mask({2, 0})].shape() == Shape{0, 4});
  CHECK(t[{":", mask({0, 4})}].shape() == Shape{2, 0});
  CHECK(t[{1, mask({0})}].shape() == Shape{0, 4});
  t[mask({0, 3})] = 5;
  t[mask({0, 0, 0})] += 5;
  CHECK_VALUES(t.sum(), {24});
  CHECK_VALUES(slope([&](const Tensor& x) { return x[mask({0})]; }, t).any(), {0});
  CHECK_ERROR(t[mask({0, 2})], "[0, 2]", "[2, 3, 4]");
}
