// unique, histograms, and the random draws that need an order.
#include <inlay/array.h>

#include <cmath>

#include "testing.h"

using namespace inlay;
using namespace testing;

TEST_CASE("unique counts all NaNs as one, and both zeros as one") {
  const Tensor x = make({{NAN, 2.F, 0.F}, {-0.F, -NAN, 2.F}});
  const auto [distinct, inverse, counts] = x.unique();
  CHECK_VALUES(distinct, {0, 2, NAN});
  CHECK(inverse.shape() == x.shape());
  CHECK_VALUES(inverse, {2, 1, 0, 0, 2, 1});
  CHECK_VALUES(counts, {2, 2, 2});
  CHECK_VALUES(x.unique_consecutive().counts, {1, 1, 2, 1, 1});
  CHECK(zeros({0}, on()).unique().counts.shape() == Shape{0});
}

TEST_CASE("unique along an axis compares whole slices") {
  const Tensor x = make({{1, 5}, {0, 9}, {1, 5}, {1, 2}});
  const auto rows = x.unique(0);
  CHECK_VALUES(rows.values, {0, 9, 1, 2, 1, 5});
  CHECK_VALUES(rows.inverse, {2, 0, 2, 1});
  CHECK_VALUES(rows.counts, {1, 1, 2});
  CHECK(equal(x.t().unique(1).values, rows.values.t()));
}

TEST_CASE("what unique gives puts the tensor together again") {
  manual_seed(4);
  const int64_t length = device() == Device() ? 100'003 : 3001;
  for (const DType dtype : {int64, float32, int16}) {
    for (const int64_t spread : {1, 40, 30'000}) {
      const Tensor x = randint(-spread, spread, {length}, on(int64)).to(dtype);
      const auto [distinct, inverse, counts] = x.unique();
      CHECK((distinct["1:"] > distinct[":-1"]).all().item<bool>());
      CHECK(equal(distinct[inverse], x));
      CHECK(equal(inverse.bincount(), counts));
      const auto runs = x.unique_consecutive();
      CHECK((runs.values["1:"] != runs.values[":-1"]).all().item<bool>());
      CHECK(equal(runs.values.repeat_interleave(runs.counts), x));
      CHECK(equal(runs.values[runs.inverse], x));
    }
  }
  CHECK_VALUES(make({INT64_MAX, INT64_MIN, INT64_MAX}).unique().counts, {1, 2});
}

TEST_CASE("a histogram's last bin holds its end, and what is outside is left out") {
  const Tensor x = make({0.F, 1.F, 1.5F, 2.F, 4.F, 5.F, -1.F, NAN});
  CHECK_VALUES(x.histc(4, 0, 4), {1, 2, 1, 1});
  CHECK_VALUES(x.histogram(make({0., 1., 4.})).hist, {1, 4});
  const auto [hist, edges] = x.histogram(2, {.range = {{0, 4}}, .density = true});
  CHECK_VALUES(hist, {0.3, 0.2}, 1e-6);
  CHECK_VALUES(edges, {0, 2, 4});
  CHECK_VALUES(make({3., 3.}).histogram(1).bin_edges, {2.5, 3.5});
  CHECK_ERROR(x.histc(4), "histc", "no finite range");
  CHECK_ERROR(x.histogram(make({0., 2., 1.})), "must rise");
  CHECK_VALUES(make({1, 3, 1}).bincount(make({0.5, 1., 2.}), 5), {0, 2.5, 0, 1, 0});
  CHECK_ERROR(make({1, -2}).bincount(), "bincount", "-2", "counting_test.cpp:");
}

TEST_CASE("a histogram counts in a wider dtype if its own is too narrow") {
  CHECK_VALUES(zeros({300}, on(uint8)).histc(2, 0, 255), {300, 0});
  CHECK_VALUES(zeros({200}, on(int8)).histc(1), {200});
  CHECK_VALUES(zeros({2049}, on(float16)).histc(1), {2049});
  CHECK_VALUES(zeros({70'000}, on(float16)).histogram(1).hist, {70'000});
  CHECK_VALUES(zeros({257}, on(bfloat16)).histogram(1).hist, {257});
  CHECK(zeros({100}, on(int8)).histc(1).dtype() == int8);
  CHECK(zeros({1 << 24}, {.device = "meta"}).histc(1).dtype() == float64);
}

TEST_CASE("a histogram's range may be as wide or as narrow as its dtype") {
  const Tensor wide = make({-1.5e308, -1e307, 1e307, 2e307, 1.5e308}, float64);
  CHECK_VALUES(wide.histc(4), {1, 1, 2, 1});
  CHECK_VALUES(wide.histogram(4).hist, {1, 1, 2, 1});
  CHECK_VALUES(make({-1., 1., 2.}).histc(3, -1e300, 1e300), {0, 3, 0});
  CHECK_VALUES(full({2}, 1e30, on()).histc(3), {0, 2, 0});
  CHECK_VALUES(make({0, 0, 0}).bincount(make({1e308, 1e308, -1e308}, float64)), {1e308});
}

TEST_CASE("randperm draws each order equally often, and the same for a seed") {
  manual_seed(5);
  const Tensor order = randperm(1000, on(int64));
  CHECK(equal(order.sort().values, arange(1000, on(int64))));
  manual_seed(5);
  CHECK(equal(randperm(1000), order.to("cpu")));

  std::vector<int64_t> codes(600);
  for (int64_t& code : codes) code = (randperm(3) * tensor({9, 3, 1})).sum().item<int64_t>();
  const Tensor counts = tensor(codes).unique().counts;
  CHECK(counts.numel() == 6);
  CHECK((counts - 100).abs().max().item<int64_t>() < 40);
  CHECK_ERROR(randperm(300, on(uint8)), "uint8", "300");
}

TEST_CASE("multinomial draws in proportion, and never what has no weight") {
  manual_seed(6);
  const Tensor weights = make({0., 1., 0., 3., 4., 0.});
  const Values shares = {0, 0.125, 0, 0.375, 0.5, 0};
  CHECK_VALUES(weights.multinomial(8000, true).bincount({}, 6) / 8000., shares, 0.12);
  const Tensor draws = weights.expand({4000, 6}).multinomial(3);
  CHECK_VALUES(draws[{":", 0}].bincount({}, 6) / 4000., shares, 0.15);
  CHECK((draws.sort().values == make({1, 3, 4})).all().item<bool>());
  CHECK_ERROR(weights.multinomial(4), "too few positive weights");
  CHECK_ERROR(make({{1., 1.}, {1., -1.}}).multinomial(1), "row 1", "counting_test.cpp:");
}
