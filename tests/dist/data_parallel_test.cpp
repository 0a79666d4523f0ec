#include "../../examples/transformer.h"
#include "dist/ranks.h"

using namespace inlay;
using namespace testing;

namespace {

struct Net : nn::Module {
  explicit Net(uint64_t seed, DType dtype = float64) {
    manual_seed(seed);
    first = nn::Linear(3, 5);
    second = nn::Linear(5, 2);
    branch = nn::Linear(2, 2);
    count = tensor(static_cast<int64_t>(seed));
    to(dtype);
    to(device());
  }
  void members(nn::Members& list) override {
    list.module("first", first);
    list.module("second", second);
    list.module("branch", branch);
    list.buffer("count", count);
  }
  Tensor loss(const Tensor& x, bool takes_branch = false) const {
    const Tensor y = second(tanh(first(x.to(first.weight.dtype()))));
    return (takes_branch ? branch(y) : y).square().mean();
  }

  nn::Linear first{1, 1}, second{1, 1}, branch{1, 1};
  Tensor count;
};

Tensor batch(int rank, int step = 0) { return numbers({4, 3}, 10 * step + rank); }

void check_same_gradients(const Net& found, const Net& wanted, double tolerance = 1e-13) {
  for (size_t i = 0; i < wanted.parameters().size(); ++i) {
    const Tensor gradient = found.parameters()[i].grad();
    CHECK(gradient.defined() == wanted.parameters()[i].grad().defined());
    if (gradient.defined()) CHECK_SAME(gradient, wanted.parameters()[i].grad(), tolerance);
  }
}

void check_same_state(const Net& found, const Net& wanted, double tolerance) {
  for (const auto& [name, values] : wanted.state_dict()) CHECK_SAME(found.state_dict()[name], values, tolerance);
}

}  // namespace

TEST_CASE("data-parallel training is training on all the batches together", "[dist]") {
  for (const int64_t bucket_bytes : {1, 100, 1 << 20}) {
    Net alone(0);
    Net model(rank());
    const dist::DataParallel parallel(model, dist::world(), {.bucket_bytes = bucket_bytes});
    check_same_state(model, alone, 0);
    AdamW optimizer_alone(alone.parameters(), {.lr = 0.1});
    AdamW optimizer(model.parameters(), {.lr = 0.1});
    for (int step = 0; step < 3; ++step) {
      optimizer_alone.zero_grad();
      for (int other = 0; other < ranks(); ++other) (alone.loss(batch(other, step)) / ranks()).backward();
      optimizer.zero_grad();
      model.loss(batch(rank(), step)).backward();
      check_same_gradients(model, alone);
      optimizer_alone.step();
      optimizer.step();
    }
    check_same_state(model, alone, 1e-12);
    for (const Tensor& parameter : model.parameters()) CHECK_SAME(parameter, dist::broadcast(parameter.detach()));
  }
}

TEST_CASE("the character model has the loss of one process with all the batches, at every step", "[dist]") {
  const auto losses = [](const dist::Group& group) {
    manual_seed(1);
    transformer::Model model({.vocabulary = 11, .context = 6, .width = 8, .heads = 2, .layers = 1});
    model.to(float64);
    model.to(device());
    const dist::DataParallel parallel(model, group);
    AdamW optimizer(model.parameters(), {.lr = 0.01});
    std::vector<Tensor> each;
    for (int step = 0; step < 8; ++step) {
      const Tensor lines = dist::shard(randint(0, 11, {2 * ranks(), 7}).to(device()), 0, group).local();
      const Tensor loss = model.loss(lines[{":", ":-1"}], lines[{":", "1:"}]);
      optimizer.zero_grad();
      loss.backward();
      optimizer.step();
      each.push_back(dist::all_reduce(loss.detach(), group, dist::Reduce::mean));
    }
    return stack(each);
  };
  const Tensor alone = losses(dist::world().split(rank()));
  CHECK_SAME(losses(dist::world()), alone, 1e-11);
}

TEST_CASE("a parameter that only some ranks use is averaged over all", "[dist]") {
  const Net alone(0);
  const Net model(0);
  const dist::DataParallel parallel(model, dist::world(), {.bucket_bytes = 1});
  for (int other = 0; other < ranks(); ++other) (alone.loss(batch(other), other == ranks() - 1) / ranks()).backward();
  model.loss(batch(rank()), is_last_rank()).backward();
  check_same_gradients(model, alone);
}

TEST_CASE("ranks may use different parameters around a collective, and two modules in any order", "[dist]") {
  const Net first(0);
  const Net second(0);
  const dist::DataParallel parallels[] = {dist::DataParallel(first), dist::DataParallel(second)};
  const Tensor shared = dist::all_reduce(first.first.bias.sum());
  const Tensor own = second.first.bias.sum();
  (is_last_rank() ? shared + own + first.branch.bias.sum() : second.first.bias.sum() + shared).backward();
  CHECK_SAME(first.first.bias.grad(), full({5}, ranks(), on(float64)), 1e-15);
  CHECK_SAME(first.branch.bias.grad(), full({2}, 1.0 / ranks(), on(float64)), 1e-15);
  CHECK_SAME(second.first.bias.grad(), ones({5}, on(float64)), 1e-15);
}

TEST_CASE("a pass with a collective in it averages every gradient, and from then on sends each once", "[dist]") {
  const Net alone(0);
  const Net model(0);
  const dist::DataParallel parallel(model, dist::world(), {.bucket_bytes = 1});
  const dist::Group twin = dist::world().split(0);
  dist::all_reduce(batch(0), twin);
  for (int step = 0; step < 3; ++step) {
    for (int other = 0; other < ranks(); ++other) (alone.loss(batch(other, step), other == 0) / ranks()).backward();
    const Tensor hidden = tanh(model.first(batch(rank(), step)));
    hidden.register_hook([&](const Tensor& g) { dist::all_reduce(g, twin); });
    const Tensor y = model.second(hidden);
    const dist::Traffic sent = traffic_of([&] { (rank() == 0 ? model.branch(y) : y).square().mean().backward(); });
    check_same_gradients(model, alone);
    if (step > 0 && ranks() > 1) CHECK(sent.messages == 6);
  }
}

TEST_CASE("a DataParallel follows loading, to(), unfreezing and freezing", "[dist]") {
  Net alone(0, float32);
  Net model(0, float32);
  model.to("meta");
  model.first.requires_grad_(false);
  const dist::DataParallel parallel(model);
  model.load_state_dict(alone.state_dict(), {.device = device()});
  alone.first.requires_grad_(false);
  const auto check_pass = [&](double tolerance) {
    for (int other = 0; other < ranks(); ++other) (alone.loss(batch(other)) / ranks()).backward();
    model.loss(batch(rank())).backward();
    check_same_gradients(model, alone, tolerance);
    for (const Net* net : {&alone, &model}) net->zero_grad();
  };
  check_pass(1e-6);
  for (const Net* net : {&alone, &model}) net->first.requires_grad_();
  check_pass(1e-6);
  for (Net* net : {&alone, &model}) net->to(float64);
  check_pass(1e-13);

  for (int other = 0; other < ranks(); ++other) (alone.loss(batch(other, 1)) / ranks()).backward();
  {
    const auto quiet = parallel.no_sync();
    model.loss(batch(rank(), 1)).backward();
  }
  for (const Net* net : {&alone, &model}) net->second.requires_grad_(false);
  check_pass(1e-13);

  if (ranks() == 1) return;
  check_pass(1e-13);
  if (is_last_rank()) model.second.requires_grad_();
  CHECK_ERROR(model.loss(batch(rank())).backward(), "disagree", "trained parameters");
}

TEST_CASE("modules that share a frozen part each have a DataParallel", "[dist]") {
  const Net one(0);
  Net other(1);
  one.first.requires_grad_(false);
  other.first = one.first;
  std::optional<dist::DataParallel> earlier(std::in_place, one);
  const dist::DataParallel later(other);
  earlier.reset();
  other.first.requires_grad_();
  (other.first.bias.sum() * rank() + other.second.bias.sum()).backward();
  CHECK_SAME(other.first.bias.grad(), full({5}, (ranks() - 1) / 2.0, on(float64)), 1e-15);
}

TEST_CASE("data-parallel ranks drop different units, and draw all else alike", "[dist]") {
  const Tensor x = ones({1, 256}, on()).requires_grad_();
  const auto dropped = [&] {
    manual_seed(5);
    return dropout(x.detach());
  };
  const Tensor of_one_process = dropped();
  Tensor recomputed;
  {
    const Net model(0);
    const dist::DataParallel parallel(model);
    const Tensor all = dist::all_gather(dropped());
    CHECK_SAME(all[":1"], of_one_process);
    for (int other = 0; other < ranks(); ++other) CHECK(equal(all[other], all[rank()]) == (other == rank()));
    const Tensor data = randn({8}, on());
    CHECK_SAME(data, dist::broadcast(data));
    recomputed = nn::recompute([](const Tensor& t) { return dropout(t); }, x);
  }
  CHECK_SAME(grad(recomputed.sum(), {x})[0], recomputed);
  CHECK_SAME(dropped(), of_one_process);
}

TEST_CASE("gradients add up over passes, with and without no_sync", "[dist]") {
  const Net alone(0);
  const Net model(0);
  const dist::DataParallel parallel(model);
  for (int step = 0; step < 4; ++step) {
    for (int other = 0; other < ranks(); ++other) (alone.loss(batch(other, step), step == 1) / ranks()).backward();
  }
  model.loss(batch(rank(), 0)).backward();
  {
    const auto quiet = parallel.no_sync();
    model.loss(batch(rank(), 1), true).backward();
    model.loss(batch(rank(), 2)).backward();
  }
  model.loss(batch(rank(), 3)).backward();
  check_same_gradients(model, alone);
}

TEST_CASE("half-precision gradients are averaged in float32", "[dist]") {
  const Net model(0, bfloat16);
  const Tensor own = grad(model.loss(batch(rank())), {model.first.weight})[0];
  const dist::DataParallel parallel(model);
  model.loss(batch(rank())).backward();
  CHECK_SAME(model.first.weight.grad(), dist::all_reduce(own.to(float32) * (1.0 / ranks())).to(bfloat16));
}

TEST_CASE("sums start while the backward pass is still running, and stop with their DataParallel", "[.][dist]") {
  REQUIRE(ranks() > 1);
  const Net model(0);
  {
    const dist::DataParallel parallel(model, dist::world(), {.bucket_bytes = 1});
    CHECK_ERROR(dist::DataParallel(model), "another DataParallel");
    const int64_t before = dist::world().traffic().messages;
    int64_t sent_before_first_layer = 0;
    const Tensor hidden = model.first(batch(rank()));
    hidden.register_hook([&](const Tensor&) { sent_before_first_layer = dist::world().traffic().messages - before; });
    model.branch(model.second(hidden)).sum().backward();
    CHECK(sent_before_first_layer == 4);
  }
  CHECK(traffic_of([&] { model.loss(batch(rank())).backward(); }) == dist::Traffic{});
}

TEST_CASE("a backward pass that fails on one rank fails on all, and changes no gradient", "[dist]") {
  const Net model(0);
  const dist::DataParallel parallel(model, dist::world(), {.bucket_bytes = 1});
  for (const bool has_collective : {false, true}) {
    Tensor hidden = model.first(batch(rank()));
    if (has_collective) hidden = dist::all_reduce(hidden);
    hidden.register_hook([](const Tensor&) {
      if (is_last_rank()) throw Error("the hook gave up");
    });
    CHECK_ERROR(model.branch(model.second(hidden)).sum().backward(), "the hook gave up");
    for (const Tensor& parameter : model.parameters()) CHECK(!parameter.grad().defined());
  }
  const Tensor loss = model.loss(batch(rank()));
  loss.register_hook([](const Tensor&) {
    if (is_last_rank()) throw Error("before any parameter");
  });
  CHECK_ERROR(loss.backward(), "before any parameter");
  if (ranks() > 1) {
    const Net other(0);
    const dist::DataParallel other_parallel(other);
    CHECK_ERROR((is_last_rank() ? other : model).loss(batch(0)).backward(), "disagree", "the module of step");
    CHECK_ERROR(is_last_rank() ? dist::barrier() : model.loss(batch(0)).backward(), "data-parallel", "barrier");
    CHECK_ERROR(model.loss(batch(0)).backward({.create_graph = true}), "grad()");
  }
  const Net alone(0);
  alone.loss(batch(0)).backward();
  model.loss(batch(0)).backward();
  check_same_gradients(model, alone);
}

TEST_CASE("modules that differ between ranks are refused, and left as they were", "[.][dist]") {
  REQUIRE(ranks() > 1);
  Net model(rank());
  if (is_last_rank()) model.branch.requires_grad_(false);
  CHECK_ERROR(dist::DataParallel(model), "branch.weight", "fixed");
  check_same_state(model, Net(rank()), 0);
}

TEST_CASE("a saved run gives each rank its own generators back", "[dist]") {
  const SharedScratch folder;
  Net model(0);
  SGD optimizer(model.parameters());
  Generator noise{7};
  const nn::Run run = {.model = model, .optimizer = optimizer, .generators = {&noise}};
  const dist::Group alone = dist::world().split(rank());

  dist::save_run(folder / "shared", run, 3);
  CHECK(dist::load_run(folder / "shared", run, alone) == 3);
  CHECK(nn::load_run(folder / "shared", run) == 3);

  manual_seed(100 + rank());
  noise.draws = rank();
  dist::save_run(folder / "own", run, 4);
  const Generator state = random_state();
  manual_seed(0);
  noise = {};
  CHECK(dist::load_run(folder / "own", run) == 4);
  CHECK(random_state() == state);
  CHECK(noise == Generator{7, static_cast<uint64_t>(rank())});
  if (ranks() > 1) CHECK_ERROR(dist::load_run(folder / "own", run, alone), "ranks, but there are 1");

  Net changed(1);
  if (is_last_rank()) changed.count = zeros({2}, on(int64));
  SGD its_optimizer(changed.parameters());
  CHECK_ERROR(dist::load_run(folder / "own", {.model = changed, .optimizer = its_optimizer, .generators = {&noise}}),
              "count");
  CHECK_SAME(changed.first.weight, Net(1).first.weight);
  CHECK_THROWS_AS(dist::save_run(folder / "absent/run", run, 5), FileError);
}

TEST_CASE("a saved run gives each rank its own buffers, weights and batches back", "[dist]") {
  const SharedScratch folder;
  const dist::Group alone = dist::world().split(rank());
  Net model(0);
  SGD optimizer(model.parameters());
  model.count.fill_(rank());
  dist::save_run(folder / "buffers", {model, optimizer}, 1);
  model.count.fill_(-1);
  dist::load_run(folder / "buffers", {model, optimizer});
  CHECK(model.count.item<int>() == rank());
  nn::load_run(folder / "buffers", {model, optimizer});
  CHECK(model.count.item<int>() == 0);

  nn::Batches batches(9, 2, {.seed = static_cast<uint64_t>(rank())});
  model.load_state_dict(Net(rank()).state_dict());
  dist::save_run(folder / "all", {model, optimizer, nullptr, &batches}, 2);
  model.load_state_dict(Net(99).state_dict());
  dist::load_run(folder / "all", {model, optimizer, nullptr, &batches});
  check_same_state(model, Net(rank()), 0);
  if (ranks() > 1) CHECK_ERROR(dist::load_run(folder / "all", {model, optimizer, nullptr, &batches}, alone), "are 1");
  dist::barrier();
}

TEST_CASE("a run that lists each rank's generator after its own still loads", "[dist]") {
  const SharedScratch folder;
  Net model(0);
  SGD optimizer(model.parameters());
  Generator noise;
  std::vector<Generator> listed(1 + 2 * ranks());
  nn::Run longer = {model, optimizer};
  for (Generator& generator : listed) {
    generator.seed = longer.generators.size();
    longer.generators.push_back(&generator);
  }
  SharedScratch::on_first_rank([&] { nn::save_run(folder / "run", longer, 1); });
  dist::load_run(folder / "run", {.model = model, .optimizer = optimizer, .generators = {&noise}});
  CHECK(random_state() == listed[1 + 2 * rank()]);
  CHECK(noise == listed[2 + 2 * rank()]);
}

TEST_CASE("ranks that resume from different steps or weights all throw, and change nothing", "[.][dist]") {
  REQUIRE(ranks() > 1);
  const SharedScratch folder;
  Net model(0);
  SGD optimizer(model.parameters());
  const nn::Run run = {model, optimizer};
  dist::save_run(folder / "first", run, 1);
  dist::save_run(folder / "copy", run, 1);
  dist::save_run(folder / "later", run, 2);
  model.load_state_dict({{"branch.bias", ones({2}, {float64})}}, {.strict = false});
  dist::save_run(folder / "other", run, 1);
  const auto load_beside_first = [&](const char* name) {
    dist::load_run(folder / (is_last_rank() ? name : "first"), run);
  };
  CHECK_ERROR(load_beside_first("later"), "disagree", "step 1", "step 2");
  CHECK_ERROR(load_beside_first("other"), "disagree");
  CHECK_VALUES(model.branch.bias, {1, 1});
  load_beside_first("copy");
  check_same_state(model, Net(0), 0);
}
