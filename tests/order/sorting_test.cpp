// Sorts, selections and searches, against the standard library's.
#include <inlay/array.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

bool is_below(double a, double b) { return !std::isnan(a) && (std::isnan(b) || a < b); }

Values stable_order(const Values& row, bool descending) {
  std::vector<size_t> order(row.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, [&](size_t a, size_t b) { return descending ? is_below(row[b], row[a]) : is_below(row[a], row[b]); });
  return {order.begin(), order.end()};
}

// Many ties, both zeros, and if the dtype has them, NaNs of both signs and infinities.
Tensor awkward(int64_t length, int64_t spread, DType dtype) {
  Tensor x = randint(-spread, spread, {length}, on(int64)).to(dtype);
  if (!is_floating_point(dtype)) return x;
  x["1::7"] *= -1;
  x["2::31"] = NAN;
  x["3::37"] = -NAN;
  x["4::41"] = INFINITY;
  x["5::43"] = -INFINITY;
  return x;
}

bool has_same_bits(const Tensor& a, const Tensor& b) {
  const Tensor is_same = (a == b) | (a.isnan() & b.isnan());
  return (is_same & (a.signbit() == b.signbit())).all().item<bool>();
}

}  // namespace

TEST_CASE("NaN sorts last whatever its sign, and the zeros tie") {
  for (const DType dtype : {float16, bfloat16, float32, float64}) {
    const Tensor x = make({-NAN, 0.0F, INFINITY, -0.0F, NAN, -1.0F, 0.0F}, dtype);
    CHECK_VALUES(x.argsort(), {5, 1, 3, 6, 2, 0, 4});
    CHECK_VALUES(x.argsort(0, true), {0, 4, 2, 1, 3, 6, 5});
    CHECK_VALUES(x.sort().values["1:4"].signbit(), {0, 1, 0});
    CHECK_VALUES(x.topk(3).indices, {0, 4, 2});
    CHECK_VALUES(x.topk(2, 0, false).indices, {5, 1});
    CHECK_VALUES(x.kthvalue(5).indices, {2});
  }
}

TEST_CASE("a sort keeps the ends of each integer type") {
  CHECK_VALUES(make({INT64_MAX, INT64_MIN, INT64_MAX - 1, int64_t{0}}).argsort(), {1, 3, 2, 0});
  CHECK_VALUES(make({INT32_MAX, INT32_MIN, -1, 0}, int32).argsort(0, true), {0, 3, 2, 1});
  for (const int64_t far :
       {(int64_t{1} << 61) - 1, int64_t{1} << 61, int64_t{1} << 62})  // about where a place fits too
    CHECK_VALUES(make({far - 1, int64_t{-1}, far - 2, far - 1}).argsort(0, true), {0, 3, 2, 1});
  CHECK_VALUES(make({200, 3, 255}, uint8).sort().values, {3, 200, 255});
  CHECK_VALUES(make({true, false, true}).argsort(), {1, 0, 2});
  CHECK_VALUES(make(2.5).sort().values, {2.5});
  CHECK_ERROR(zeros({2}, on(complex64)).sort(), "sort", "complex64", "sorting_test.cpp:");
}

TEST_CASE("sort, topk and kthvalue agree with a stable sort, on any number of threads") {
  const int threads = num_threads();
  const int64_t longest = device() == Device() ? 50'001 : 3001;
  manual_seed(1);
  for (const DType dtype : {float32, float64, int32, int64}) {
    for (const auto& [length, spread] :
         {std::pair<int64_t, int64_t>{7, 3}, {300, 1}, {1000, 1 << 30}, {longest, 500}}) {
      const Tensor x = awkward(length, spread, dtype);
      const bool descending = length % 2 == 0 ? dtype == float32 : dtype != float32;
      const Tensor order = tensor(stable_order(values(x), descending), on(int64));
      CAPTURE(dtype, length, descending);
      for (const int count : {1, 3}) {
        set_num_threads(count);
        const auto [sorted, indices] = x.sort(0, descending);
        CHECK(equal(indices, order));
        CHECK(has_same_bits(sorted, x[order]));
      }
      for (const int64_t k : {int64_t{1}, length / 20 + 1, length / 2}) {
        CHECK(equal(x.topk(k, 0, descending).indices, order.narrow(0, 0, k)));
        if (!descending) CHECK(equal(x.kthvalue(k).indices, order[k - 1]));
      }
    }
  }
  set_num_threads(threads);
}

TEST_CASE("each row and column is sorted by itself") {
  manual_seed(2);
  const Tensor x = awkward(40 * 300, 50, float32).reshape({40, 300});
  const Tensor by_row = x.argsort(1);
  const Tensor by_column = x.argsort(0, true);
  const Tensor top = x.topk(5).indices;
  for (int64_t i = 0; i < 40; i += 13) {
    CHECK(values(by_row[i]) == stable_order(values(x[i]), false));
    CHECK(values(by_column[{":", i}]) == stable_order(values(x[{":", i}]), true));
    CHECK(equal(top[i], x[i].argsort(0, true)[":5"]));
  }
}

TEST_CASE("a median or quantile is NaN if any element is, unless NaNs are skipped") {
  const Tensor x = make({{4.F, NAN, 1.F, 3.F}, {4.F, 2.F, 1.F, 3.F}, {NAN, NAN, NAN, NAN}});
  CHECK_VALUES(x.median(1).values, {NAN, 2, NAN});
  CHECK_VALUES(x.nanmedian(1).values, {3, 2, NAN});
  CHECK_VALUES(x.median(), {NAN});
  CHECK_VALUES(x.nanmedian(), {3});
  CHECK_VALUES(x.quantile(0.5, 1), {NAN, 2.5, NAN});
  CHECK_VALUES(x.quantile(0, 1), {NAN, 1, NAN});
  CHECK_VALUES(x.nanquantile(0.25, 1), {2, 1.75, NAN});
  CHECK_VALUES(x[1].quantile(make({0.5, 1.}), {}, false, "higher"), {3, 4});
  CHECK_VALUES(make({-3e38, 3e38}).quantile(0.5), {0});
  CHECK_VALUES(make({1.F, INFINITY, INFINITY}).quantile(make({0., 0.25, 0.75})), {1, INFINITY, INFINITY});
  CHECK_ERROR(x.quantile(1.5), "from 0 to 1", "1.5");
  CHECK_ERROR(x.quantile(0.5, 1, false, "cubic"), "\"cubic\"", "\"linear\"");
  CHECK_VALUES(slope([](const Tensor& t) { return t.median(); }, leaf({2, 1, 2, 5})), {0.5, 0, 0.5, 0});
}

TEST_CASE("searchsorted agrees with the standard library's search") {
  manual_seed(3);
  for (const DType dtype : {float32, int64}) {
    for (const int64_t length : {1, 2, 17, 1000}) {
      const Tensor sorted = awkward(length, 20, dtype).sort().values;
      const Tensor wanted = awkward(100, 25, dtype);
      const Values row = values(sorted);
      Values lefts;
      Values rights;
      for (const double value : values(wanted)) {
        lefts.push_back(std::ranges::lower_bound(row, value, is_below) - row.begin());
        rights.push_back(std::ranges::upper_bound(row, value, is_below) - row.begin());
      }
      CHECK(values(searchsorted(sorted, wanted)) == lefts);
      CHECK(values(bucketize(wanted, sorted, true)) == rights);
    }
  }
}

TEST_CASE("a search compares across dtypes without rounding") {
  CHECK_VALUES(searchsorted(make({1, 2, 3}), 1.5), {1});
  CHECK_VALUES(searchsorted(make({1, 2, 3}, int8), 1000), {3});
  CHECK_VALUES(searchsorted(make({16777216, 16777217}), make({16777216.}), true), {1});
  CHECK_VALUES(isin(make({1.F, NAN, -0.F, 2.5F}), make({NAN, 0.F, 1.F})), {1, 0, 1, 0});
  CHECK_VALUES(isin(make({1, 300}), make({44, 1}, uint8), true), {0, 1});
}

TEST_CASE("short rows of every length sort stably") {
  manual_seed(4);
  for (const DType dtype : {float32, int64}) {
    for (int64_t length = 1; length <= 66; ++length) {
      CAPTURE(dtype, length);
      const Tensor x = awkward(length, 9, dtype);
      for (const bool descending : {false, true})
        CHECK_VALUES(x.argsort(0, descending), stable_order(values(x), descending));
    }
  }
}
