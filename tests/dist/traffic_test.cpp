// The table of costs in docs/distributed.md, row by row, against what is counted.
#include "dist/ranks.h"

using namespace inlay;
using namespace testing;
using dist::Sharded;

namespace {

using Cost = std::vector<int64_t>;

template <class Work>
Cost cost_of(const Work& work) {
  const dist::Traffic counted = traffic_of(work);
  return {counted.checks, counted.messages, counted.bytes};
}

// One rank sends nothing.
Cost cost(int64_t checks, int64_t messages, int64_t bytes) {
  return ranks() == 1 ? Cost{0, 0, 0} : Cost{checks, messages, bytes};
}

// A square of float64 that divides evenly, and is known to the group's GPUs.
struct Square {
  Square() { dist::all_reduce(whole); }

  int64_t n = ranks();
  int64_t side = 4 * n;
  int64_t bytes = side * side * 8;
  Tensor whole = numbers({side, side}, 1);
  Sharded rows = dist::shard(whole, 0);
  Sharded columns = dist::shard(whole, 1);
};

}  // namespace

TEST_CASE_METHOD(Square, "collectives cost what the manual says", "[dist]") {
  const Tensor half = whole.to(float16);
  CHECK(cost_of([] { dist::barrier(); }) == cost(1, 0, 0));
  CHECK(cost_of([&] { dist::all_reduce(whole); }) == cost(1, 1, bytes));
  CHECK(cost_of([&] { dist::all_reduce(half); }) == cost(3, 2 * (n - 1), 2 * (bytes / 4) * (n - 1) / n));
  CHECK(cost_of([&] { dist::broadcast(whole); }) == (rank() == 0 ? cost(1, 1, bytes) : cost(1, 0, 0)));
  CHECK(cost_of([&] { dist::all_gather(whole); }) == cost(2, n, bytes * (n - 1) + 8));
  CHECK(cost_of([&] { dist::reduce_scatter(whole); }) == cost(2, n - 1, bytes * (n - 1) / n));
  CHECK(cost_of([&] { dist::all_to_all(whole.split(4)); }) == cost(3, 2 * (n - 1), bytes * (n - 1) / n + 8 * (n - 1)));
}

TEST_CASE_METHOD(Square, "a fill under a mask that is sharded alike sends no data", "[dist]") {
  for (const Sharded& t : {rows, columns}) {
    CHECK(cost_of([&] { t[abs(t) > 1] = 1; }) == cost(0, 0, 0));
    CHECK(cost_of([&] { t[t < 0] += 1; }) == cost(0, 0, 0));
    CHECK(cost_of([&] { t[t < 0] = make(1.0); }) == cost(1, 0, 0));
    CHECK(cost_of([&] { t[{"::-2", 1}] = 0; }) == cost(0, 0, 0));
    CHECK(cost_of([&] { exp(t) * t + 1; }) == cost(0, 0, 0));
    CHECK(cost_of([&] { (void)(t * whole); }) == cost(1, 0, 0));
  }
}

TEST_CASE_METHOD(Square, "mask reads and values send counts, and then only what must move", "[dist]") {
  const Tensor checks = (arange(side, on(int64)) + arange(side, on(int64)).unsqueeze(1)).remainder(2) == 0;
  const Tensor values = whole[checks];
  const int64_t picked = bytes / 2;

  const Sharded by_rows = dist::shard(checks, 0);
  const Sharded alike = rows[by_rows];
  CHECK(cost_of([&] { rows[by_rows]; }) == cost(1, 1, 8));
  CHECK(cost_of([&] { rows[by_rows] = values; }) == cost(2, 1, 8));
  CHECK(cost_of([&] { rows[by_rows] = alike; }) == cost(1, 1, 8));

  const Sharded by_columns = dist::shard(checks, 1);
  const int64_t lengths = side * (n - 1) / n;
  const int64_t cells = picked * (n - 1) / (n * n);
  CHECK(cost_of([&] { columns[by_columns]; }) == cost(3, 2 * n - 1, 8 + lengths + cells));
  CHECK(cost_of([&] { columns[by_columns] = values; }) == cost(4, 2 * n - 1, 8 + 9 * lengths));
  CHECK(cost_of([&] { columns[by_columns] = alike; }) == cost(3, 2 * n - 1, 8 + lengths + cells));
}

TEST_CASE_METHOD(Square, "moves, reductions and products cost what the manual says", "[dist]") {
  CHECK(cost_of([&] { rows.full(); }) == cost(1, n - 1, bytes * (n - 1) / n));
  CHECK(cost_of([&] { rows.reshard(1); }) == cost(2, n - 1, bytes * (n - 1) / (n * n)));
  CHECK(cost_of([&] { rows.sum(1); }) == cost(0, 0, 0));
  CHECK(cost_of([&] { rows.mean(0); }) == cost(1, 1, side * 8));
  CHECK(cost_of([&] { rows.to(float32).sum(0); }) == cost(1, 1, side * 8));
  CHECK(cost_of([&] { rows.to(float32).var(0); }) == cost(2, 2, 2 * side * 8));
  CHECK(cost_of([&] { rows.var(0); }) == cost(3, 3, 3 * side * 8));
  CHECK(cost_of([&] { rows.std(0); }) == cost(4, n + 2, (n + 2) * side * 8));
  CHECK(cost_of([&] { rows.norm(2, 0); }) == cost(2, n, n * side * 8));
  CHECK(cost_of([&] { rows.logsumexp(0); }) == cost(2, n, n * side * 8));
  CHECK(cost_of([&] { rows.amax(0); }) == cost(1, n - 1, side * 8 * (n - 1)));
  CHECK(cost_of([&] { matmul(rows, whole); }) == cost(1, 0, 0));
  CHECK(cost_of([&] { matmul(columns, rows); }) == cost(1, 1, bytes));
  CHECK(cost_of([&] { matmul(rows, rows); }) == cost(n, 1, bytes / n));
}

TEST_CASE_METHOD(Square, "a data-parallel pass sends each gradient once", "[dist]") {
  nn::Sequential model = {nn::Linear(8, 8), nn::Linear(8, 8), nn::Linear(8, 8)};
  model.to(device());
  const int64_t layer = (8 * 8 + 8) * 4;
  const dist::DataParallel parallel(model, dist::world(), {.bucket_bytes = layer});
  const auto pass = [&] { model(ones({2, 8}, on())).sum().backward(); };
  CHECK(cost_of(pass) == cost(2, 3, 3 * layer));
  const auto quiet = parallel.no_sync();
  CHECK(cost_of(pass) == cost(0, 0, 0));
}
