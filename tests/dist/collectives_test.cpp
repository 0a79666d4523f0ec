#include "dist/process_group.h"
#include "dist/ranks.h"

using namespace inlay;
using namespace testing;
using dist::Reduce;

namespace {

// Small whole numbers, which every dtype holds, and which differ from rank to rank. They are not row-major.
Tensor of_rank(int rank, DType dtype, int64_t rows = 4) {
  const Tensor table = (arange(rows * 6, on(int64)) * 5 + rank).remainder(3).reshape({6, rows}).to(dtype);
  return table["::-2"].t();
}

std::vector<Tensor> of_all(const std::function<Tensor(int)>& of) {
  std::vector<Tensor> all(ranks());
  for (int rank = 0; rank < ranks(); ++rank) all[rank] = of(rank);
  return all;
}

Tensor own_rows(const Tensor& whole) { return dist::shard(whole, 0).local(); }

// Holds the first and second derivatives of the sum of every rank's loss to those that one process gets. `alone` gives
// what a rank's result is, from the inputs of all.
void check_gradients(const std::function<Shape(int)>& shape_of, const std::function<Tensor(const Tensor&)>& together,
                     const std::function<Tensor(const std::vector<Tensor>&, int)>& alone) {
  const auto loss_of = [](const Tensor& y, int rank) { return (sin(y) * numbers(y.shape(), 100 + rank)).sum(); };
  const std::vector<Tensor> inputs = of_all([&](int rank) { return numbers(shape_of(rank), rank).requires_grad_(); });
  const Tensor total = stack(of_all([&](int rank) { return loss_of(alone(inputs, rank), rank); })).sum();
  const std::vector<Tensor> first = grad(total, inputs, {.create_graph = true, .materialize_grads = true});
  const Tensor again = stack(of_all([&](int rank) { return loss_of(first[rank], rank); })).sum();
  const std::vector<Tensor> second = grad(again, inputs, {.materialize_grads = true});

  const Tensor x = numbers(shape_of(rank()), rank()).requires_grad_();
  const Tensor own_first = grad(loss_of(together(x), rank()), {x}, {.create_graph = true})[0];
  CHECK_SAME(own_first, first[rank()], 1e-12);
  CHECK_SAME(grad(loss_of(own_first, rank()), {x})[0], second[rank()], 1e-12);
}

}  // namespace

TEST_CASE("collectives move every dtype, from any strides", "[dist]") {
  std::vector<DType> dtypes = all_dtypes();
  dtypes.insert(dtypes.end(), {DType::uint16, DType::uint64, DType::float8_e4m3fn});
  for (const DType dtype : dtypes) {
    INFO(dtype_name(dtype));
    const Tensor own = of_rank(rank(), dtype);
    CHECK_SAME(dist::broadcast(own, ranks() - 1), of_rank(ranks() - 1, dtype));
    CHECK_SAME(dist::all_gather(own, dist::world(), 1), cat(of_all([&](int rank) { return of_rank(rank, dtype); }), 1));
    CHECK_SAME(dist::all_gather(of_rank(rank(), dtype, rank())),
               cat(of_all([&](int rank) { return of_rank(rank, dtype, rank); })));

    const DType wide = is_complex(dtype) ? complex128 : float64;
    const Tensor total = stack(of_all([&](int rank) { return of_rank(rank, dtype).to(wide); })).sum(0).to(dtype);
    CHECK_SAME(dist::all_reduce(own), total);
    CHECK_SAME(dist::reduce_scatter(own), own_rows(total));
  }
}

TEST_CASE("all_reduce has the other reductions, and takes empty and 0-d tensors", "[dist]") {
  const Tensor all = stack(of_all([](int rank) { return numbers({2, 3}, rank); }));
  const Tensor own = all[rank()];
  const dist::Group world = dist::world();
  CHECK_SAME(dist::all_reduce(own, world, Reduce::mean), all.mean(0), 1e-15);
  CHECK_SAME(dist::all_reduce(own, world, Reduce::prod), all.prod(0), 1e-15);
  CHECK_SAME(dist::all_reduce(own, world, Reduce::max), all.amax(0));
  CHECK_SAME(dist::all_reduce(own > 0, world, Reduce::min), (all > 0).all(0));
  CHECK_SAME(dist::all_reduce(make(2)), make(2 * ranks()));
  CHECK_SAME(dist::all_gather(make(rank())), arange(ranks(), on(int64)));
  CHECK(dist::all_reduce(zeros({0, 3}, on())).shape() == Shape{0, 3});
  CHECK(dist::all_reduce(zeros({0, 3}, on(float16))).shape() == Shape{0, 3});
  CHECK(dist::all_gather(empty({2}, {.device = "meta"})).shape() == Shape{2 * ranks()});
}

TEST_CASE("a sum of half types rounds once", "[dist]") {
  // 256 + 1 is 256 in bfloat16, so a sum that rounds at each step stays there.
  const Tensor own = full({1}, rank() == 0 ? 256 : 1, on(bfloat16));
  CHECK_SAME(dist::all_reduce(own), full({1}, 255 + ranks(), on(bfloat16)));
}

TEST_CASE("all_to_all takes uneven and empty parts", "[dist]") {
  const auto part = [](int from, int to) { return full({(from + 2 * to) % 3, 2}, 10 * from + to, on(int16)); };
  const std::vector<Tensor> sent = of_all([&](int to) { return part(rank(), to); });
  const std::vector<Tensor> wanted = of_all([&](int from) { return part(from, rank()); });
  const std::vector<Tensor> received = dist::all_to_all(sent);
  std::vector<int64_t> rows;
  for (int from = 0; from < ranks(); ++from) {
    CHECK_SAME(received.at(from), wanted[from]);
    rows.push_back(sent[from].size(0));
  }
  CHECK_SAME(dist::all_to_all(cat(sent), rows), cat(wanted));
}

TEST_CASE("collectives have gradients of both orders", "[dist]") {
  using All = const std::vector<Tensor>&;
  const dist::Group world = dist::world();
  const auto even = [](int /*rank*/) { return Shape{4, 2}; };
  check_gradients(
      even, [](const Tensor& x) { return dist::all_reduce(x); }, [](All xs, int) { return stack(xs).sum(0); });
  check_gradients(
      even, [&](const Tensor& x) { return dist::all_reduce(x, world, Reduce::max); },
      [](All xs, int) { return stack(xs).amax(0); });
  check_gradients(
      even, [&](const Tensor& x) { return dist::all_reduce(x, world, Reduce::prod); },
      [](All xs, int) { return stack(xs).prod(0); });
  check_gradients(
      even, [](const Tensor& x) { return dist::broadcast(x, ranks() - 1); },
      [](All xs, int) { return xs.back() + 0 * stack(xs).sum(0); });
  check_gradients(
      [](int rank) {
        return Shape{rank, 2};
      },
      [](const Tensor& x) { return dist::all_gather(x); }, [](All xs, int) { return cat(xs); });

  const auto two_rows_each = [](int /*rank*/) { return Shape{2 * ranks(), 3}; };
  check_gradients(
      two_rows_each, [](const Tensor& x) { return dist::reduce_scatter(x); },
      [](All xs, int rank) { return stack(xs).sum(0).split(2)[rank]; });
  check_gradients(
      two_rows_each, [](const Tensor& x) { return cat(dist::all_to_all(x.split(2))); },
      [](All xs, int rank) { return cat(of_all([&](int from) { return xs[from].split(2)[rank]; })); });
}

TEST_CASE("a rank whose input needs no gradient still passes the others' on", "[dist]") {
  const Tensor x = make({1.0, 2.0}, float64).requires_grad_(rank() == 0);
  (dist::broadcast(x) * (rank() + 1)).sum().backward();
  const double total = ranks() * (ranks() + 1) / 2.0;
  CHECK(x.grad().defined() == (rank() == 0));
  if (rank() == 0) CHECK_VALUES(x.grad(), {total, total});
}

TEST_CASE("a group splits by color, in the order of the keys", "[dist]") {
  const dist::Group half = dist::world().split(rank() % 2 - 1, -rank());
  Values members;
  for (int other = ranks() - 1; other >= 0; --other) {
    if (other % 2 == rank() % 2) members.push_back(other);
  }
  CHECK(half.size() == std::ssize(members));
  CHECK(members.at(half.rank()) == rank());
  CHECK_VALUES(dist::all_gather(make(rank()), half), members);
  CHECK(half != dist::world());
  CHECK(dist::local_rank() == rank());

  const dist::Sharded t = dist::shard(numbers({5}, 1), 0, half);
  CHECK_SAME(t.sum(), numbers({5}, 1).sum(), 1e-15);
  CHECK_ERROR(t + dist::shard(numbers({5}, 1)), "different groups");
}

TEST_CASE("a group lasts while any rank has a use for it, and no longer", "[dist]") {
  const Tensor x = ones({2}, on()).requires_grad_();
  const Tensor total = dist::all_reduce(x, dist::world().split(0));
  const dist::Sharded t = dist::shard(x.detach(), 0, dist::world().split(0));
  std::optional<dist::Group> kept;
  const auto round = [&] {
    const dist::Group group = dist::world().split(0);
    dist::all_reduce(x.detach(), group);
    nn::Linear model(1, 1);
    model.to(device());
    const dist::DataParallel parallels[] = {dist::DataParallel(model, group), dist::DataParallel(nn::clone(model))};
    if (is_last_rank()) kept = group;
  };
  for (int count = 0; count < 40; ++count) round();
  total.sum().backward();
  CHECK_SAME(x.grad(), full_like(x, ranks()));
  CHECK_SAME(t.full(), x);
  CHECK(dist::held_process_group_count() <= 4);
}

TEST_CASE("an error on one rank of a collective is thrown on all", "[dist]") {
  const Tensor x = ones({2, 3}, on());
  CHECK_ERROR(dist::all_reduce(is_last_rank() ? Tensor() : x), "all_reduce", "undefined", "collectives_test.cpp");
  CHECK_ERROR(dist::broadcast(x, is_last_rank() ? 99 : 0), "the root is 99");
  CHECK_ERROR(dist::all_gather(x, dist::world(), is_last_rank() ? 2 : 0), "all_gather", "2");
  CHECK_ERROR(dist::all_to_all(std::vector(ranks() + (is_last_rank() ? 1 : 0), x)), "parts for");
  CHECK_ERROR(dist::all_to_all(x, std::vector<int64_t>(ranks(), 3)), "must add up to 2");
  CHECK_ERROR(dist::reduce_scatter(is_last_rank() ? x.sum() : x), "0-d");
  CHECK_THROWS_AS(dist::broadcast(ones({1}).expand({is_last_rank() ? int64_t{1} << 58 : 1}), 0), OutOfMemoryError);
  CHECK_SAME(dist::all_reduce(x), x * ranks());
}

TEST_CASE("ranks that disagree all say how", "[.][dist]") {
  REQUIRE(ranks() > 1);
  const Tensor x = ones({2, 3}, on());
  CHECK_ERROR(dist::all_reduce(is_last_rank() ? x.t() : x), "disagree", "[2, 3]", "[3, 2]");
  CHECK_ERROR(dist::all_reduce((is_last_rank() ? x.t() : x).to(float16)), "disagree", "[2, 3]", "[3, 2]");
  CHECK_ERROR(dist::all_reduce(is_last_rank() ? x.to(int8) : x), "float32", "int8");
  CHECK_ERROR(dist::all_gather(is_last_rank() ? x.t() : x), "disagree");
  CHECK_ERROR(dist::broadcast(x, rank()), "from rank 0", "from rank 1");
  CHECK_ERROR(dist::all_to_all(std::vector(ranks(), is_last_rank() ? x.t() : x)), "disagree");
  CHECK_ERROR(is_last_rank() ? dist::barrier() : (void)dist::all_reduce(x), "all_reduce", "barrier");
  const Tensor weight = x.clone().requires_grad_();
  const Tensor first = dist::all_reduce(weight);
  const Tensor second = dist::all_reduce(weight * 2);
  CHECK_ERROR((is_last_rank() ? first : second).sum().backward(), "disagree", "for the gradient of step");
  CHECK_SAME(dist::all_reduce(x), x * ranks());
}

// ranks_test.sh runs it on two ranks, which take 4.3 GB each.
TEST_CASE("collectives work past 2^31 bytes", "[.][dist_large]") {
  const int64_t count = (int64_t{1} << 29) + 3;
  const auto ends = [&](const Tensor& t) { return cat({t[":2"], t[Slice(count / 2, count / 2 + 1)], t["-2:"]}); };
  const Tensor x = arange(count, on(int32)) + rank();
  const Tensor first = ends(x) - rank();
  CHECK_SAME(ends(dist::all_reduce(x)), first * 2 + 1);
  empty_cache();
  CHECK_SAME(ends(dist::broadcast(x, 1)), first + 1);
  empty_cache();
  const std::vector<int64_t> to_the_other = {rank() == 1 ? count : 0, rank() == 0 ? count : 0};
  CHECK_SAME(ends(dist::all_to_all(x, to_the_other)), first + (1 - rank()));
}
