// scatter_reduce and index_reduce, against a plain loop.
#include <algorithm>
#include <cmath>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

double reduce_list(const Values& list, const std::string& reduce) {
  if (reduce == "amax") return std::ranges::max(list);
  if (reduce == "amin") return std::ranges::min(list);
  double total = reduce == "prod" ? 1 : 0;
  for (const double value : list) total = reduce == "prod" ? total * value : total + value;
  return reduce == "mean" ? total / list.size() : total;
}

// Along the first axis of a matrix.
Values by_loop(const Tensor& target, const Tensor& index, const Tensor& source, const std::string& reduce,
               bool include_self) {
  Values cells = values(target);
  std::vector<Values> lists(cells.size());
  for (size_t cell = 0; include_self && cell < cells.size(); ++cell) lists[cell].push_back(cells[cell]);
  const Values rows = values(index);
  const Values entries = values(source);
  const size_t width = target.size(1);
  for (size_t i = 0; i < entries.size(); ++i)
    lists[static_cast<size_t>(rows[i]) * width + i % width].push_back(entries[i]);
  for (size_t cell = 0; cell < cells.size(); ++cell)
    if (!lists[cell].empty()) cells[cell] = reduce_list(lists[cell], reduce);
  return cells;
}

}  // namespace

TEST_CASE("reducing writes agree with a loop, under a whole index and an expanded one") {
  manual_seed(1);
  const int64_t count = device() == Device() ? 3000 : 200;
  for (const int64_t width : {1, 3, 40}) {
    const Tensor target = rand({count / 2, width}, on(float64)) + 0.5;
    const Tensor source = rand({count, width}, on(float64)) + 0.5;
    const Tensor rows = randint(0, count / 2, {count}, on(int64));
    const Tensor expanded = rows.unsqueeze(1).expand(source.shape());
    const Tensor whole = randint(0, count / 2, source.shape(), on(int64));
    for (const std::string reduce : {"sum", "prod", "mean", "amax", "amin"}) {
      const bool include_self = (width + reduce.size()) % 2 == 0;
      CAPTURE(width, reduce, include_self);
      const Values by_rows = by_loop(target, expanded, source, reduce, include_self);
      CHECK_VALUES(target.index_reduce(0, rows, source, reduce, include_self), by_rows, 1e-14);
      CHECK_VALUES(target.scatter_reduce(0, expanded, source, reduce, include_self), by_rows, 1e-14);
      CHECK_VALUES(target.t().scatter_reduce(1, whole.t(), source.t(), reduce, include_self).t(),
                   by_loop(target, whole, source, reduce, include_self), 1e-14);
    }
  }
}

TEST_CASE("reducing writes give the same bits on any number of threads") {
  manual_seed(2);
  const int threads = num_threads();
  for (const int64_t width : {1, 64}) {
    const Tensor source = randn({400'000 / width, width});
    const Tensor rows = randint(0, 500, {source.size(0)});
    const auto on_threads = [&](int count, const char* reduce) {
      set_num_threads(count);
      return ones({500, width}).index_reduce(0, rows, source, reduce);
    };
    for (const char* reduce : {"sum", "mean", "amax", "amin"})
      CHECK(equal(on_threads(1, reduce), on_threads(5, reduce)));
  }
  set_num_threads(threads);
}

TEST_CASE("ties share the gradient of an extreme, and a cell that is left out has no share") {
  for (const bool include_self : {true, false}) {
    const Tensor target = leaf({3, 9, 7});
    const Tensor source = leaf({3, 3, 1, 2});
    target.scatter_reduce(0, make({0, 0, 0, 1}), source, "amax", include_self).sum().backward();
    const double third = 1.0 / 3;
    CHECK_VALUES(target.grad(), include_self ? Values{third, 1, 1} : Values{0, 0, 1});
    CHECK_VALUES(source.grad(), include_self ? Values{third, third, 0, 0} : Values{0.5, 0.5, 0, 1});
  }
}

TEST_CASE("the gradient of a reducing product is right at zeros, to second order") {
  const Tensor index = make({0, 0, 1, 1, 1, 2});
  const auto product = [&](const Tensor& target, const Tensor& source) {
    return target.scatter_reduce(0, index, source, "prod");
  };
  CHECK(gradcheck(product, {leaf({2, 3, 0}), leaf({0, 5, 0, 0, 4, 6})}, {.order = 2}).message == "");
}

TEST_CASE("reducing writes keep NaN, round an integer mean down, and sum half types in float32") {
  const Tensor index = make({0, 0, 1});
  CHECK_VALUES(make({0., 0.}).scatter_reduce(0, index, make({NAN, 1.F, -1.F}), "amax"), {NAN, 0});
  CHECK_VALUES(make({0.F, NAN}).scatter_reduce(0, index, make({2., 1., 4.}), "amin", false), {1, 4});
  CHECK_VALUES(make({0, 0}, int8).scatter_reduce(0, index, make({-100, -101, 7}, int8), "mean", false), {-101, 7});
  const Tensor to_first = zeros({1000}, on(int64));
  CHECK_VALUES(zeros({1}, on(bfloat16)).index_reduce(0, to_first, ones({1000}, on(bfloat16)), "sum"), {1000});
}

TEST_CASE("a reducing write whose result fits does not overflow, cancel or saturate on the way") {
  const auto into_one = [](const Tensor& entries, const char* reduce) {
    return zeros({1}, on(entries.dtype())).index_reduce(0, zeros({entries.size(0)}, on(int64)), entries, reduce, false);
  };
  for (const auto& [dtype, large] : {std::pair{float32, 0x1.8p127}, {float64, 0x1.8p1023}}) {
    CHECK_VALUES(into_one(make({large, large}, dtype), "mean"), {large});
    CHECK_VALUES(into_one(make({large, large, -large}, dtype), "sum"), {large});
  }
  CHECK_VALUES(into_one(make({1e8, 3., -1e8}), "mean"), {1});
  CHECK_VALUES(into_one(make({0x1p100, 0x1p100, 0x1p-100}), "prod"), {0x1p100});
  CHECK(into_one(make({INT64_MAX, INT64_MAX - 1, INT64_MAX}), "mean").item<int64_t>() == INT64_MAX - 1);
  CHECK(into_one(make({INT64_MIN, INT64_MIN + 1}), "mean").item<int64_t>() == INT64_MIN);
  if (device() == Device()) CHECK_VALUES(into_one(ones({1}).expand({20'000'000}), "mean"), {1});
}

TEST_CASE("a reducing write in place of few entries does not copy its target") {
  manual_seed(3);
  const Tensor index = make({{7, 2}, {7, 900}, {0, 2}});
  const Tensor source = rand({3, 2}, on(float64)) + 0.5;
  for (const std::string reduce : {"sum", "prod", "mean", "amax", "amin"}) {
    for (const bool include_self : {true, false}) {
      CAPTURE(reduce, include_self);
      const Tensor target = rand({5000, 2}, on(float64)) + 0.5;
      const Values expected = by_loop(target, index, source, reduce, include_self);
      CHECK_VALUES(target.scatter_reduce(0, index, source, reduce, include_self), expected, 1e-14);
      CHECK(extra_bytes([&] { target.scatter_reduce_(0, index, source, reduce, include_self); }) < 20'000);
      CHECK_VALUES(target, expected, 1e-14);
      const auto write = [&](const Tensor& t, const Tensor& rows) {
        const Tensor wide = cat({t, zeros({60, 2}, on(float64))});
        return wide.index_reduce_(0, make({1, 2, 1}), rows, reduce, include_self).narrow(0, 0, 3);
      };
      CHECK(gradcheck(write, {rand({3, 2}, on(float64)), source}, {.order = 2}).message == "");
    }
  }
}

TEST_CASE("a reducing write with a bad index changes nothing") {
  const Tensor t = make({1., 2.});
  CHECK_ERROR(t.index_add_(0, make({0, 2}), make({5., 5.})), "index_add_", "index 2", "reducing_writes_test.cpp:");
  CHECK_ERROR(t.scatter_reduce_(0, make({0, 2}), make({5., 5.}), "amax", false), "index 2");
  CHECK_ERROR(t.index_reduce_(0, make({0, 2}), make({5., 5.}), "mean"), "index 2");
  CHECK_ERROR(t.index_reduce_(0, make({0, 1}), make({5., 5.}), "max"), "\"amax\"");
  CHECK_VALUES(t, {1, 2});
}
