// Groups, schedules, clipping, recomputation, generators, batches, and runs that stop and resume.
#include <fcntl.h>
#include <inlay/all.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <thread>

#include "scratch.h"
#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

nn::Sequential new_model(Device where = device()) {
  nn::Sequential model{nn::Linear(3, 8), nn::BatchNorm(8), nn::Dropout(0.3), nn::GELU(), nn::Linear(8, 1)};
  model.to(where);
  return model;
}

template <class Method>
struct Training {
  explicit Training(Device where = device())
      : model(new_model(where)), items(arange(30.0).sin().reshape({10, 3}).to(where)) {}

  static Method with_two_groups(const std::vector<Tensor>& all) {
    Method made({all.begin(), all.begin() + 2}, {.lr = 0.05});
    made.add_group({all.begin() + 2, all.end()}, {.lr = 0.02, .weight_decay = 0.1});
    if constexpr (std::is_same_v<Method, SGD>) made.options().momentum = 0.9;
    return made;
  }

  void train(int steps) {
    for (int step = 0; step < steps; ++step) {
      const Tensor x = items[batches.next()];
      const Tensor jitter = [&] {
        const UseGenerator use(noise);
        return randn_like(x) / 10;
      }();
      optimizer.zero_grad();
      nn::mse_loss(model(x + jitter), x.sum(1, true)).backward();
      optimizer.step();
      schedule.step(optimizer);
    }
  }
  nn::Run run() { return {model, optimizer, &schedule, &batches, {&noise}}; }

  nn::Sequential model;
  Tensor items;
  Method optimizer = with_two_groups(model.parameters());
  nn::Schedule schedule{optimizer, nn::cosine_decay(12, 2)};
  nn::Batches batches{10, 4, {.seed = 3}};
  Generator noise = {.seed = UINT64_MAX};
};

bool have_same_bits(const nn::State& a, const nn::State& b) {
  return std::ranges::equal(
      a, b, [](const auto& x, const auto& y) { return x.first == y.first && equal(x.second, y.second); });
}

template <class Method>
void check_resuming() {
  const Scratch scratch;
  manual_seed(1);
  Training<Method> whole;
  whole.train(4);
  nn::save_run(scratch / "run", whole.run(), 4);
  whole.train(6);

  manual_seed(2);
  Training<Method> resumed;
  resumed.train(1);
  CHECK(nn::load_run(scratch / "run", resumed.run()) == 4);
  CHECK_FALSE(resumed.model.parameters()[0].grad().defined());
  resumed.train(6);
  CHECK(have_same_bits(resumed.model.state_dict(), whole.model.state_dict()));
}

Values rates_of(const nn::Curve& curve, int steps) {
  Values rates;
  for (int step = 0; step < steps; ++step) rates.push_back(curve(step));
  return rates;
}

}  // namespace

TEST_CASE("a resumed run gives the bits of one that never stopped") {
  check_resuming<AdamW>();
  check_resuming<SGD>();
}

TEST_CASE("a run of format version 1 still loads") {
  Training<AdamW> training;
  CHECK(nn::load_run("tests/data/run_version_1.safetensors", training.run()) == 4);
  CHECK(training.schedule.steps() == 4);
  CHECK(training.batches.epoch() == 1);
  CHECK(training.noise == Generator{UINT64_MAX, 4});
  training.train(6);
  CHECK_VALUES(training.model.at<nn::Linear>(4).bias, {0.298926}, 1e-4);  // as the run that saved it went on
}

// Release 0.1 wrote it after one step, then turning momentum on, adding a group, and giving that a rate below 0.
TEST_CASE("a run that was saved between changes of its optimizer loads") {
  nn::Linear model(1, 1);
  SGD optimizer({model.weight});
  nn::Schedule schedule(optimizer, nn::step_decay(1, 0.5));
  optimizer.add_group({model.bias}, {});
  const nn::Run run = {model, optimizer, &schedule};
  CHECK(nn::load_run("tests/data/run_between_changes.safetensors", run) == 1);
  const Scratch scratch;
  nn::save_run(scratch / "run", run, 1);
  CHECK(nn::load_run(scratch / "run", run) == 1);
  model(ones({1})).backward();
  CHECK_ERROR(optimizer.step(), "lr", "-1");
  optimizer.lr(1) = 0;
  optimizer.step();
  optimizer.step();
  CHECK_VALUES(model.weight, {2 - 0.5 - 0.25 - 0.25 * 1.5});
}

TEST_CASE("a file of another run is refused, and changes nothing") {
  const Scratch scratch;
  Training<AdamW> training;
  const std::string path = scratch / "run";
  nn::save_run(path, training.run(), 0);
  training.train(2);
  const nn::State before = nn::clone(training.model).state_dict();
  const auto load_changed = [&](const auto& change) {
    auto entries = load_safetensors(path);
    auto metadata = load_safetensors_metadata(path);
    change(entries, metadata);
    save_safetensors(scratch / "changed", entries, metadata);
    return nn::load_run(scratch / "changed", training.run());
  };
  CHECK_ERROR(load_changed([](auto&, auto& metadata) { metadata["inlay.run.version"] = "2"; }), "version \"2\"",
              "upgrade");
  CHECK_ERROR(load_changed([](auto&, auto& metadata) { metadata.clear(); }), "save_run did not write it");
  CHECK_ERROR(load_changed([](auto& entries, auto&) { entries.erase("model.4.bias"); }), "\"4.bias\"",
              "training_test.cpp:");
  CHECK_ERROR(load_changed([](auto& entries, auto&) { entries["batches.size"] = tensor(5); }), "\"batches.size\" is 5");
  CHECK_ERROR(load_changed([](auto& entries, auto&) { entries["optimizer.state.0.bias.first_moment"] = ones({2}); }),
              "first_moment", "[8]");
  CHECK_ERROR(nn::load_run(path, {training.model, training.optimizer}), "batches.", "this run lacks");
  CHECK_ERROR(load_changed([](auto& entries, auto&) { entries["model.4.bias"] = ones({1}, {bfloat16}); }),
              "bfloat16 in the file");
  SGD other(training.model.parameters());
  CHECK_ERROR(nn::load_run(path, {training.model, other}), "AdamW", "SGD");
  CHECK(have_same_bits(training.model.state_dict(), before));
  CHECK(training.schedule.steps() == 2);

  training.model.unshare();
  CHECK_ERROR(nn::save_run(path, training.run(), 2), "not one of the model's");
}

TEST_CASE("a run that lacks any one entry, or contradicts itself, is refused and changes nothing") {
  const Scratch scratch;
  const auto check_for = [&]<class Method>(Training<Method> training) {
    training.train(3);
    nn::save_run(scratch / "run", training.run(), 3);
    training.train(1);
    nn::save_run(scratch / "before", training.run(), 4);
    const nn::State whole = load_safetensors(scratch / "run");
    const auto load_with = [&](const std::string& name, const Tensor& entry) {
      nn::State entries = whole;
      entries[name] = entry;
      if (!entry.defined()) entries.erase(name);
      save_safetensors(scratch / "changed", entries, load_safetensors_metadata(scratch / "run"));
      nn::load_run(scratch / "changed", training.run());
    };
    for (const auto& entry : whole) {
      INFO(entry.first);
      CHECK_ERROR(load_with(entry.first, {}), "lacks");
    }
    CHECK_ERROR(load_with("optimizer.state.0.bias.steps", tensor(0)), "taken no step");
    CHECK_ERROR(load_with("schedule.steps", tensor(-1)), "schedule.steps");
    CHECK_ERROR(load_with("optimizer.state.0.bias.second_moment", -ones({8})), "second_moment");
    nn::save_run(scratch / "after", training.run(), 4);
    CHECK(contents(scratch / "after") == contents(scratch / "before"));
  };
  check_for(Training<AdamW>());
  check_for(Training<SGD>());

  Training<SGD> late;
  late.train(1);
  late.optimizer.options(1).momentum = 0.5;  // so there are steps, but no moment yet
  nn::save_run(scratch / "run", late.run(), 1);
  CHECK(nn::load_run(scratch / "run", late.run()) == 1);
}

TEST_CASE("an optimizer follows its module through to(), and through loading from meta") {
  const Scratch scratch;
  manual_seed(1);
  Training<AdamW> stays("cpu");
  stays.train(3);
  nn::save_run(scratch / "run", stays.run(), 3);
  stays.train(3);

  Training<AdamW> moves = [] {
    const nn::ShapesOnly shapes_only;
    return Training<AdamW>("meta");
  }();
  moves.model(moves.items).sum().backward();
  moves.optimizer.step();
  nn::load_run(scratch / "run", moves.run());
  moves.model.to(device());
  moves.items = stays.items.to(device());
  moves.train(2);
  moves.model.to(float64);
  nn::save_run(scratch / "wide", moves.run(), 5);
  nn::load_run(scratch / "wide", moves.run());
  moves.model.to(float32);
  moves.train(1);
  const Tensor& found = moves.model.at<nn::Linear>(4).weight;
  CHECK(allclose(found.to("cpu"), stays.model.at<nn::Linear>(4).weight, {.rtol = 1e-4, .atol = 1e-5}));

  nn::Linear layer(1, 1, false);
  AdamW optimizer(layer.parameters(), {.lr = 0.125, .eps = 0, .weight_decay = 0});
  layer.load_state_dict({{"weight", ones({1, 1})}});
  for (const DType dtype : {float32, bfloat16, float64}) {
    optimizer.zero_grad();
    layer.weight.sum().backward();
    layer.to(dtype);
    layer.to(dtype == bfloat16 ? device() : Device());
    optimizer.step();
  }
  CHECK_VALUES(layer.weight, {0.625}, 1e-6);
}

TEST_CASE("a group that joins a schedule late is on the curve from its first step, and through a saved run") {
  const Scratch scratch;
  for (const bool resumes : {false, true}) {
    nn::Linear model(1, 1);
    model.load_state_dict({{"weight", zeros({1, 1})}, {"bias", zeros({1})}});
    SGD optimizer({model.weight}, {.lr = 1});
    nn::Schedule schedule(optimizer, nn::step_decay(1, 0.5));
    const auto step = [&] {
      model.zero_grad();
      model(ones({1, 1})).sum().backward();
      optimizer.step();
      schedule.step(optimizer);
    };
    step();
    optimizer.add_group({model.bias}, {.lr = 8});
    if (resumes) {
      nn::save_run(scratch / "run", {model, optimizer, &schedule}, 1);
      step();
      nn::load_run(scratch / "run", {model, optimizer, &schedule});
    }
    step();
    step();
    CHECK_VALUES(model.weight, {-1.75});
    CHECK_VALUES(model.bias, {-6});
    CHECK(optimizer.lr(1) == 1);
  }
}

TEST_CASE("inferring the shapes of a training step changes nothing that it captures") {
  const Scratch scratch;
  for (const int steps_before : {0, 2}) {
    Training<AdamW> training;
    training.train(steps_before);
    nn::save_run(scratch / "before", training.run(), 0);
    const auto step = [&](const Tensor& x) {
      for (const int64_t epoch = training.batches.epoch(); training.batches.epoch() == epoch;) training.train(1);
      training.optimizer.lr(1) *= 2;
      training.optimizer.options().eps = 1;
      manual_seed(99);
      training.model.unshare();
      training.model.to(float64);
      training.model.eval();
      return training.model.is_training() ? x : training.model(x.to(float64));
    };
    CHECK(to_string(infer_shape(step, {{"[n, 3]"}})) == "[n, 1]");
    const auto add_group = [&](const Tensor& x) {
      training.optimizer.add_group({x}, {});
      return x;
    };
    CHECK_ERROR(infer_shape(add_group, {{"[n]"}}), "may not change an optimizer");
    nn::save_run(scratch / "after", training.run(), 0);
    CHECK(contents(scratch / "after") == contents(scratch / "before"));
    CHECK(training.model.is_training());
    training.train(1);
    CHECK(training.schedule.steps() == steps_before + 1);
  }
}

TEST_CASE("a kill during a save leaves the last file whole") {
  const Scratch scratch;
  nn::Linear model(500, 500);
  SGD optimizer(model.parameters());
  nn::save_run(scratch / "run", {model, optimizer}, 7);
  const pid_t child = fork();
  if (child == 0) {
    // The signal for a file that grows too large kills it in the middle of the write.
    std::signal(SIGXFSZ, SIG_DFL);
    const rlimit small = {100'000, 100'000};
    const rlimit no_core = {0, 0};
    setrlimit(RLIMIT_FSIZE, &small);
    setrlimit(RLIMIT_CORE, &no_core);
    nn::save_run(scratch / "run", {model, optimizer}, 8);
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  CHECK(WIFSIGNALED(status));
  CHECK(nn::load_run(scratch / "run", {model, optimizer}) == 7);
}

TEST_CASE("each group has its own options, and a schedule scales them all") {
  const Tensor a = leaf({1});
  const Tensor b = leaf({1});
  SGD optimizer({a}, {.lr = 1});
  optimizer.add_group({b}, {.lr = 0.25, .weight_decay = 1});
  CHECK_ERROR(optimizer.add_group({a}, {}), "listed twice");
  CHECK_ERROR(optimizer.options(2), "no group 2");
  nn::Schedule schedule(optimizer, nn::step_decay(1, 0.5));
  for (int step = 0; step < 2; ++step) {
    optimizer.zero_grad();
    (a + b).backward();
    optimizer.step();
    schedule.step(optimizer);
  }
  CHECK_VALUES(a, {-0.5});
  CHECK_VALUES(b, {0.3125});
  CHECK(rates_of(nn::linear_decay(6, 2), 8) == Values{0.5, 1, 1, 0.75, 0.5, 0.25, 0, 0});
  CHECK_VALUES(tensor(rates_of(nn::cosine_decay(3, 0, 0.2), 4)), {1, 0.8, 0.4, 0.2}, 1e-12);
}

TEST_CASE("gradients are clipped as one vector") {
  const Tensor a = leaf({1, 1});
  const Tensor b = leaf({1});
  (a * make({3., 0.}) + 2 * b).sum().backward();
  CHECK_VALUES(nn::clip_grad_norm_({a, b, a, leaf({1})}, 10), {5});
  CHECK_VALUES(a.grad(), {3, 0});
  nn::clip_grad_norm_({a, b}, 1);
  CHECK_VALUES(cat({a.grad(), b.grad()}), {0.6, 0, 0.8}, 1e-6);
  nn::clip_grad_value_({a, b}, 0.5);
  CHECK_VALUES(cat({a.grad(), b.grad()}), {0.5, 0, 0.5});
}

TEST_CASE("recomputing changes no gradient, random number or running statistic") {
  const auto state_after = [](bool recomputes) {
    manual_seed(4);
    nn::Sequential model = new_model();
    const Tensor x = randn({6, 3}, on()).requires_grad_();
    const Tensor shift = model.at<nn::Linear>(0).weight.sum(0);  // captured, and made from something else that is
    int hook_calls = 0;
    shift.register_hook([&](const Tensor&) {
      ++hook_calls;
      return Tensor();
    });
    const auto f = [&](const Tensor& given) { return model(given + shift); };
    (recomputes ? nn::recompute(f, x * 2) : f(x * 2)).square().sum().backward();
    CHECK(hook_calls == 1);
    nn::State state = model.state_dict();
    for (const auto& [name, parameter] : model.named_parameters()) state[name] = parameter.grad();
    state["x"] = x.grad();
    state["next"] = rand({2});
    return state;
  };
  CHECK(have_same_bits(state_after(true), state_after(false)));

  const auto nested = [](const Tensor& a, const Tensor& b) {
    const auto inner = [b](const Tensor& x) { return sin(x * b); };
    return nn::recompute([=](const std::vector<Tensor>& x) { return nn::recompute(inner, x[0]) * x[1]; }, {a, a});
  };
  CHECK(gradcheck(nested, {leaf({1, 2}), leaf({3, 4})}, {.order = 2}).message == "");
}

TEST_CASE("recomputing keeps only the inputs, which a later write does not change") {
  const Tensor x = ones({1000}, on()).requires_grad_();
  const auto deep = [](Tensor t) {
    for (int i = 0; i < 20; ++i) t = sin(t);
    return t;
  };
  const int64_t before = memory_stats(device()).current_bytes;
  const Tensor input = x * 1;
  const Tensor y = nn::recompute(deep, input);
  synchronize();
  CHECK(memory_stats(device()).current_bytes - before <= 3 * 4000);
  input.zero_();
  CHECK(equal(grad(y.sum(), {x})[0], grad(deep(x).sum(), {x})[0]));

  double captured = 1;
  const Tensor z = nn::recompute([&](const Tensor& t) { return t * captured; }, x);
  captured = 0;
  CHECK_ERROR(z.sum().backward(), "another result");

  Tensor hidden = x * 2;
  const Tensor w = nn::recompute([&](const Tensor& t) { return t * hidden; }, x);
  hidden = hidden.detach();
  CHECK_ERROR(w.sum().backward(), "replaced");
}

TEST_CASE("recomputing draws the same numbers whatever else has drawn") {
  Generator own = {.seed = 1};
  const auto drop = [&](const Tensor& t) {
    std::jthread([] { rand({1}); }).join();
    const Tensor first = dropout(t);
    const UseGenerator use(own);
    return dropout(first);
  };
  const Tensor x = ones({100}, on()).requires_grad_();
  const Tensor y = nn::recompute(drop, x);
  CHECK(equal(grad(y.sum(), {x})[0], y));
  CHECK(own.draws == 1);
}

TEST_CASE("a generator is a value, and leaves the program's alone") {
  manual_seed(7);
  const Tensor first = rand({3}, on());
  Generator own = {.seed = 7};
  {
    const UseGenerator use(own);
    CHECK(equal(rand({3}, on()), first));
    CHECK(random_state() == Generator{7, 1});
    randperm(4);
  }
  CHECK(own.draws == 2);
  CHECK(random_state() == Generator{7, 1});
}

TEST_CASE("each epoch has every item once, in an order of its own") {
  nn::Batches batches(100, 30, {.seed = 1});
  const auto epoch = [&] { return cat({batches.next(), batches.next(), batches.next(), batches.next()}); };
  const Tensor first = epoch();
  CHECK(batches.epoch() == 1);
  const Tensor second = epoch();
  CHECK(equal(first.sort().values, arange(100)));
  CHECK(equal(second.sort().values, arange(100)));
  CHECK_FALSE(equal(first, second));

  nn::Batches plain(5, 2, {.shuffle = false, .drop_last = true});
  CHECK_VALUES(cat({plain.next(), plain.next(), plain.next()}), {0, 1, 2, 3, 0, 1});
  CHECK_ERROR(nn::Batches(1, 2, {.drop_last = true}), "no batch");
}

TEST_CASE("progress is one line on a terminal, and ten in a log") {
  const auto show_on = [](int descriptor) {
    std::fflush(stdout);
    const int usual = dup(STDOUT_FILENO);
    dup2(descriptor, STDOUT_FILENO);
    {
      nn::Progress progress(40);
      for (int step = 1; step <= 40; ++step) progress.show(step, 0.5);
    }
    dup2(usual, STDOUT_FILENO);
    close(usual);
    close(descriptor);
  };
  const Scratch scratch;
  show_on(open(scratch.file("").c_str(), O_WRONLY));
  const std::string log = contents(scratch / "input");
  CHECK(std::ranges::count(log, '\n') == 10);
  CHECK(log.ends_with("[##############################] 100%  loss 0.5\n"));

  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  REQUIRE((grantpt(terminal) == 0 && unlockpt(terminal) == 0));
  show_on(open(ptsname(terminal), O_WRONLY | O_NOCTTY));
  std::string shown;
  for (char letter = 0; read(terminal, &letter, 1) == 1;) shown += letter;
  close(terminal);
  CHECK(std::ranges::count(shown, '\n') == 1);
  CHECK(missing(shown, {"\r[  ", "100%  loss 0.5"}) == "");
}
