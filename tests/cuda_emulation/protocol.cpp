// What only the emulation can observe: how often the library launches and waits, and what it does with two GPUs.
// usage: LD_LIBRARY_PATH=BUILD/emulation inlay_emulation_tests
#define CATCH_CONFIG_MAIN
#include <dlfcn.h>
#include <inlay/dlpack.h>
#include <inlay/fusion.h>
#include <inlay/linalg.h>
#include <inlay/sharing.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <map>
#include <thread>

#include "../fused/fusing.h"
#include "emulation.h"

using namespace inlay;

namespace {

template <class Function>
Function* exported(const char* name) {
  REQUIRE(cuda_available());
  void* function = dlsym(dlopen("libinlay_cuda.so", RTLD_NOW | RTLD_NOLOAD), name);
  REQUIRE(function != nullptr);
  return reinterpret_cast<Function*>(function);
}

emulation::Counts counts() { return exported<emulation::Counts()>("inlay_emulation_counts")(); }
void use_in_own_stream(const void* block) { exported<void(const void*)>("inlay_emulation_use")(block); }

emulation::Counts cost_of(const std::function<void()>& run) {
  const emulation::Counts before = counts();
  run();
  const emulation::Counts after = counts();
  return {after.launches - before.launches, after.waits - before.waits, after.allocations - before.allocations, {}, {}};
}

int64_t waits_in(const std::function<void()>& run) { return cost_of(run).waits; }

struct Operands {
  Options on = {.device = "cuda"};
  Options trainable = {.device = "cuda", .requires_grad = true};
  Tensor t = randn({7, 9}, on);
  Tensor mask = t > 0;
  Tensor rows = t[{":", 0}] > 0;
  Tensor ids = randint(0, 7, {4}, on);
  Tensor x = randn({7, 9}, trainable);
  Tensor value = tensor(2.0, trainable);
  Tensor row = randn({9}, trainable);
  Tensor values = randn({mask.sum().item<int64_t>()}, trainable);
};

}  // namespace

TEST_CASE_METHOD(Operands, "emulated: a small masked assignment is one launch and no wait") {
  const Tensor on_gpu = value.detach();
  const Tensor on_cpu = tensor(3.0);
  const Tensor plain_row = row.detach();
  const std::function<void()> writes[] = {[&] { t[mask] = 1; },      [&] { t[mask] = on_gpu; },
                                          [&] { t[mask] = on_cpu; }, [&] { t[rows] = plain_row; },
                                          [&] { t[mask] += 1; },     [&] { t[rows] *= 2; }};
  for (const auto& write : writes) {
    CAPTURE(&write - writes);
    const emulation::Counts cost = cost_of(write);
    CHECK(cost.launches == 1);
    CHECK(cost.waits == 0);
  }
}

TEST_CASE_METHOD(Operands, "emulated: a fused statement is one launch and no wait") {
  const int64_t threshold = fusion_threshold();
  const Tensor a = randn({7, 9}, on);
  synchronize();
  set_fusion_threshold(t.numel());
  const std::function<void()> statements[] = {
      [&] { t[abs(t) < 0.5] *= 0.1; },     [&] { t[mask] += 0.1 * exp(a[mask]); },
      [&] { t -= 0.01 * a.to(bfloat16); }, [&] { where(a > 0, a, 0.01 * a).data<const void>(); },
      [&] { pow(a - t, 2).sum(); },        [&] { (a[mask] * t[mask]).sum(); }};
  for (const auto& statement : statements) {
    CAPTURE(&statement - statements);
    const emulation::Counts cost = cost_of(statement);
    CHECK(cost.launches == 1);
    CHECK(cost.waits == 0);
  }
  const emulation::Counts of_mean = cost_of([&] { a[a > 0].mean(); });
  CHECK(of_mean.launches == 2);
  CHECK(of_mean.waits == 0);
  set_fusion_threshold(threshold);
}

TEST_CASE("emulated: a statement is compiled once it has done enough work, for all sizes and constants") {
  const testing::Threshold threshold(0);
  const testing::CompileAfter setting("5000");
  const emulation::Counts before = counts();
  const auto run = [&](int64_t size, double constant, const char* device = "cuda") {
    const Tensor t = ones({size}, {.device = device});
    t[t > -constant] *= constant;
    CHECK(t.to("cpu").sum().item<double>() == static_cast<double>(size) * constant);
    return std::pair(counts().compilations - before.compilations,
                     counts().compiled_launches - before.compiled_launches);
  };
  using Totals = std::pair<int64_t, int64_t>;
  CHECK(run(2048, 2) == Totals(0, 0));
  CHECK(run(2048, 3) == Totals(0, 0));
  CHECK(run(2048, 4) == Totals(1, 1));
  CHECK(run(4096, 5) == Totals(1, 2));
  CHECK(run(8192, 5, "cuda:1") == Totals(2, 3));

  const Tensor a = ones({80, 80}, {.device = "cuda"});
  CHECK(waits_in([&] { (a * a).sum(1); }) == 0);
  CHECK(counts().compiled_launches - before.compiled_launches == 4);
  {
    const testing::CompileAfter off("off");
    (a * a).amax(1);
    CHECK(counts().compiled_launches - before.compiled_launches == 4);
  }
  const testing::CompileAfter wrong("soon");
  CHECK_THROWS_AS((a * a).amax(1), Error);
}

TEST_CASE("emulated: a batch of small matrices takes as many calls as two of them") {
  const std::pair<int64_t, std::function<void(const Tensor&)>> waits_and_ops[] = {{0, [](const Tensor& a) { linalg::solve(a, a); }},
                                                                                  {0, [](const Tensor& a) { linalg::solve_triangular(a, a, true); }},
                                                                                  {0, [](const Tensor& a) { linalg::cholesky(a); }},
                                                                                  {0, [](const Tensor& a) { linalg::qr(a); }},
                                                                                  {1, [](const Tensor& a) { linalg::eigh(a); }},
                                                                                  {1, [](const Tensor& a) { linalg::svd(a); }}};
  for (const auto& entry : waits_and_ops) {
    CAPTURE(&entry - waits_and_ops);
    const auto calls_for = [&](int64_t count) {
      const Tensor a = eye(3, {.device = "cuda"}).repeat({count, 1, 1});
      const int64_t before = counts().solver_calls;
      CHECK(waits_in([&] { entry.second(a); }) == entry.first);
      return counts().solver_calls - before;
    };
    CHECK(calls_for(2) > 0);
    CHECK(calls_for(50) == calls_for(2));
  }
}

TEST_CASE_METHOD(Operands, "emulated: writes through masks and indices never wait, nor do their gradients") {
  const std::function<void(const Tensor&)> writes[] = {
      [&](const Tensor& y) { y[mask] = value; },
      [&](const Tensor& y) { y[mask] = values; },
      [&](const Tensor& y) { y[rows] = row; },
      [&](const Tensor& y) { y[mask] += 1; },
      [&](const Tensor& y) { y[mask] /= 2; },
      [&](const Tensor& y) { y.masked_scatter_(mask, values); },
      [&](const Tensor& y) { y.copy_(where(mask, y, row)); },
      [&](const Tensor& y) { y[ids] = row; },
      [&](const Tensor& y) { y[ids] += 1; },
      [&](const Tensor& y) { y.index_put_(ids, row, true); },
  };
  for (const auto& write : writes) {
    CAPTURE(&write - writes);
    const Tensor y = x * 2;
    CHECK(waits_in([&] { write(y); }) == 0);
    CHECK(waits_in([&] { y.backward(t); }) == 0);
  }
}

TEST_CASE_METHOD(Operands, "emulated: a masked read waits once, and its gradient never") {
  Tensor loss;
  CHECK(waits_in([&] { loss = x[mask].sum(); }) == 1);
  CHECK(waits_in([&] { loss.backward(); }) == 0);
  CHECK(waits_in([&] { loss = x.masked_select(mask).sum(); }) == 1);
  CHECK(waits_in([&] { loss.backward(); }) == 0);
  CHECK(waits_in([&] { x[ids].sum().backward(); }) == 0);
}

TEST_CASE_METHOD(Operands, "emulated: the table of waits in docs/indexing.md is true") {
  const Tensor list = values.detach();
  const Tensor first = t[{":", 0}] == t[{0, 0}];
  const Tensor columns = t[0] == t[{0, 0}];
  Tensor out;
  const std::map<std::string, std::function<void()>> forms = {
      {"t[1]", [&] { out = t[1]; }},
      {"t[ids]", [&] { out = t[ids]; }},
      {"t[ids] = v", [&] { t[ids] = row.detach(); }},
      {"t[ids] += v", [&] { t[ids] += row.detach(); }},
      {"t[mask] = v", [&] { t[mask] = list; }},
      {"t[mask] += number", [&] { t[mask] += 1; }},
      {"masked_fill", [&] { out = t.masked_fill(mask, 1); }},
      {"masked_scatter", [&] { out = t.masked_scatter(mask, list); }},
      {"where", [&] { out = where(mask, t, 0); }},
      {"t[mask]", [&] { t[mask].size(0); }},
      {"masked_select", [&] { out = t.masked_select(mask); }},
      {"nonzero", [&] { out = mask.nonzero(); }},
      {"t[mask] += tensor", [&] { t[mask] += list; }},
      {"t[{mask, ids}]",
       [&] {
         out = t[{first, ids}];
       }},
      {"t[{mask, other_mask}]", [&] {
         out = t[{first, columns}];
       }}};

  std::ifstream page("docs/indexing.md");
  std::string line;
  while (std::getline(page, line) && line != "| Form | Waits for the GPU |") {
  }
  std::getline(page, line);
  size_t checked = 0;
  while (std::getline(page, line) && !line.empty()) {
    const int64_t waits = std::stoi(line.substr(line.rfind(" | ") + 3));
    for (size_t open = line.find('`'); open != std::string::npos;) {
      const size_t close = line.find('`', open + 1);
      const std::string form = line.substr(open + 1, close - open - 1);
      CAPTURE(form);
      CHECK(waits_in(forms.at(form)) == waits);
      ++checked;
      open = line.find('`', close + 1);
    }
  }
  CHECK(checked == forms.size());
}

TEST_CASE_METHOD(Operands, "emulated: a loop that waits keeps its memory") {
  const auto pass = [&] {
    empty({int64_t{1} << 26}, on);
    synchronize();
  };
  pass();
  CHECK(cost_of(pass).allocations == 0);
  empty_cache();
  CHECK(cost_of(pass).allocations == 1);
}

TEST_CASE_METHOD(Operands, "emulated: a training step never waits") {
  const Tensor bias = zeros({9}, trainable);
  AdamW optimizer({x, row, bias});
  CHECK(waits_in([&] {
          const Tensor hidden = gelu(layer_norm(embedding(ids, x), {9}, row, bias));
          cross_entropy(matmul(dropout(softmax(hidden)), x.transpose()), ids).backward();
          optimizer.step();
        }) == 0);
}

TEST_CASE_METHOD(Operands, "emulated: the first fault is thrown at the next wait, and the rest are cleared") {
  const Tensor before = t.clone();
  CHECK(waits_in([&] { t[ids * 0 + 70] = 1, t[mask] = zeros({100}, on); }) == 0);
  try {
    synchronize();
    FAIL("no fault was thrown");
  } catch (const IndexError& error) {
    CHECK(std::string(error.what()).find("index 70 ") != std::string::npos);
  }
  CHECK(equal(t, before));

  set_cuda_blocking(true);
  CHECK_THROWS_AS(t[mask] = zeros({100}, on), IndexError);
  set_cuda_blocking(false);
}

TEST_CASE_METHOD(Operands, "emulated: a fault that is never thrown is printed at exit") {
  std::FILE* errors = std::tmpfile();
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    dup2(fileno(errors), STDERR_FILENO);
    static const Tensor outlives_main = t.clone();
    t[ids * 0 + 70] = 1;
    std::exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  std::string text(200, ' ');
  std::rewind(errors);
  text.resize(std::fread(text.data(), 1, text.size(), errors));
  std::fclose(errors);
  CHECK(text.find("index 70 ") != std::string::npos);
}

TEST_CASE_METHOD(Operands, "emulated: a stream of the user's takes turns with inlay's, and the host does not wait") {
  Stream stream = {.device = GENERATE(0, 1)};
  const auto is_legacy = [](const void* handle) { return reinterpret_cast<uintptr_t>(handle) == 1; };
  const Tensor picked = t[rows.logical_or(true)];
  emulation::Counts during = {};
  const auto note = [&](const float* /*elements*/) { during = counts(); };
  with_data_on<const float>(&stream, picked, note);
  CHECK(during.last_stream_wait.launches == during.launches);  // the lazy read comes first

  CHECK(waits_in([&] { with_data_on<float>(&stream, t, note); }) == 0);
  CHECK(during.last_stream_wait.waiter == &stream);
  CHECK(is_legacy(during.last_stream_wait.awaited));
  CHECK(is_legacy(counts().last_stream_wait.waiter));
  CHECK(counts().last_stream_wait.awaited == &stream);
}

TEST_CASE_METHOD(Operands, "emulated: a DLPack consumer's stream waits for the elements") {
  Stream stream;
  const Tensor picked = t[ids];
  void* lent = nullptr;
  const auto lend = [&] {
    lent = detail::export_dlpack(picked, detail::DLPackForm::versioned, {.stream = &stream}, {});
  };
  CHECK(waits_in(lend) == 0);
  CHECK(counts().last_stream_wait.waiter == &stream);
  CHECK(counts().last_stream_wait.launches == counts().launches);
  CHECK(equal(detail::import_dlpack(lent, detail::DLPackForm::versioned, {}), picked));
}

TEST_CASE_METHOD(Operands, "emulated: a stream that cannot be waited for is an error, and the host waits instead") {
  Stream stream;
  const auto fail_in_stream = [&](const float* /*elements*/) { stream.has_failed = true; };
  CHECK(waits_in([&] { CHECK_THROWS_AS(with_data_on<float>(&stream, t, fail_in_stream), Error); }) == 1);
}

// The emulation aborts if it is freed too soon.
TEST_CASE_METHOD(Operands, "emulated: lent memory outlives what the consumer's stream has queued") {
  Stream stream;
  constexpr auto form = detail::DLPackForm::versioned;
  const std::function<void*(const Tensor&)> exports[] = {
      [&](const Tensor& own) { return detail::export_dlpack(own, form, {.stream = &stream}, {}); },
      [&](const Tensor& own) { return detail::export_result(own, {.form = form, .stream = -1}); }};
  for (const auto& lend : exports) {
    Tensor own = t.clone();
    void* lent = lend(own);
    use_in_own_stream(own.data<const void>());
    own = Tensor();
    CHECK(waits_in([&] { detail::delete_dlpack(lent, form); }) == 1);
  }
  CHECK(waits_in([&] { detail::delete_dlpack(detail::export_result(t, {.form = form, .stream = 1}), form); }) == 0);
}

TEST_CASE_METHOD(Operands, "emulated: borrowed memory goes back only when no kernel is queued on it") {
  int64_t unfinished = -1;
  const auto note = [&] { unfinished = counts().launches - counts().finished_launches; };
  from_blob(t.data<float>(), t.shape(), {.device = "cuda", .deleter = note}).add_(1);
  CHECK(unfinished == 0);
  from_blob(t.data<float>(), t.shape(), {.device = "cuda"}).add_(1);
  note();
  CHECK(unfinished == 0);
}

// The emulation aborts if page-locked memory changes before its copy has been waited for.
TEST_CASE("emulated: the source of an upload may change at once, and a small one does not wait") {
  const int64_t unstaged = counts().unstaged_uploads;
  for (const int64_t size : {3, 300'000, 3'000'000}) {
    const Tensor source = zeros({size});
    std::vector<Tensor> copies;
    const int64_t waits = waits_in([&] {
      for (int round = 0; round < 10; ++round) copies.push_back(source.fill_(round).to("cuda"));
    });
    if (size == 3) CHECK(waits == 0);
    for (int round = 0; round < 10; ++round) CHECK(equal(copies[round].to("cpu"), source.fill_(round)));
  }
  CHECK(counts().unstaged_uploads == unstaged);
}

TEST_CASE("emulated: a factorisation may need more working memory than an int counts") {
  const Tensor column = ones({50'000, 1}, {.dtype = float64, .device = "cuda"});
  CHECK(linalg::svdvals(column).item<double>() == Approx(std::sqrt(50'000)));
}

// The emulation aborts if a kernel, a free or cuBLAS meets memory that is not the current GPU's.
TEST_CASE("emulated: threads use two GPUs at once") {
  double results[4] = {};
  std::vector<std::thread> threads;
  for (double& result : results) {
    threads.emplace_back([&] {
      const bool odd = (&result - results) % 2 == 1;
      const Tensor t = ones({4, 4}, {.device = odd ? "cuda:1" : "cuda:0"});
      for (int step = 0; step < 20; ++step) t[matmul(t, t) > 0] += 1;
      result = t.to(odd ? "cuda:0" : "cuda:1").sum().item<double>();
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (const double result : results) CHECK(result == 21 * 16);
}

// Each of these needs a process that has not yet used a GPU.

TEST_CASE("emulated: a program that uses only cuda:1 leaves no context on GPU 0", "[.][second_gpu]") {
  CHECK(cuda_device_count() == 2);
  std::thread([] { ones({2}, {.device = "cuda:1"}).sum().item<int>(); }).join();
  const Tensor t = ones({4, 4}, {.device = "cuda:1"});
  t[t > 0] = 2;
  t.index_put_(tensor({0, 0}), 1, true);
  CHECK(matmul(t, t).max().item<int>() == 40);
  const Trace trace;
  synchronize();
  empty_cache();
  CHECK(counts().contexts[0] == 0);
  CHECK(counts().contexts[1] == 1);
}

TEST_CASE("emulated: a GPU on which no kernel runs is not available", "[.][old_driver]") {
  CHECK(!cuda_available());
  CHECK(build_info().find("none: the CUDA module has no code") != std::string::npos);
  CHECK_THROWS_AS(ones({1}, {.device = "cuda"}), Error);
}

TEST_CASE("emulated: statements are interpreted if NVRTC is of another release, or fails",
          "[.][other_nvrtc][failing_nvrtc]") {
  const testing::Threshold threshold(0);
  const testing::CompileAfter setting("0");
  const Tensor a = ones({100}, {.device = "cuda"});
  CHECK((a * 2).sum().item<int>() == 200);
  CHECK((a + 2).amax().item<int>() == 3);
  CHECK(counts().compiled_launches == 0);
  CHECK(counts().compilations == (std::getenv("INLAY_EMULATION_PRETEND") == std::string("failing_nvrtc") ? 1 : 0));
}

TEST_CASE("emulated: a batch on which Jacobi's method fails is factored a matrix at a time", "[.][failing_jacobi]") {
  const Tensor a = tensor({{2., 1.}, {1., 2.}}, {.device = "cuda"}).repeat({3, 1, 1});
  CHECK(allclose(linalg::eigh(a).eigenvalues.to("cpu"), tensor({1., 3.})));
  CHECK(allclose(linalg::svdvals(a).to("cpu"), tensor({3., 1.})));
  CHECK(counts().solver_calls == 2 * (2 + 3));  // each asks about working memory too
}

TEST_CASE("emulated: a GPU with no memory pools works", "[.][no_pools][one_gpu]") {
  REQUIRE(cuda_available());
  CHECK((ones({100}, {.device = "cuda"}) * 2).sum().item<int>() == 200);
  empty_cache();
  CHECK(memory_stats("cuda").cached_bytes == 0);
  CHECK(counts().contexts[0] == 1);
}
