// The pool of threads. See Note [Shares].
#include <atomic>
#include <thread>

#include "kernels/cpu/parallel.h"
#include "testing.h"

using inlay::kernels::cpu::run_parts;

namespace {

// Whether each of so many parts ran exactly once. Some run further parts themselves.
bool runs_each_once(int parts, bool nests) {
  struct Job {
    int* runs;
    bool nests;
  };
  std::vector<int> runs(parts);
  const Job job = {runs.data(), nests};
  const auto task = [](const void* context, int part) {
    const Job& its = *static_cast<const Job*>(context);
    if (!its.nests || runs_each_once(3, false)) ++its.runs[part];
  };
  run_parts(parts, task, &job);
  return std::ranges::count(runs, 1) == parts;
}

}  // namespace

TEST_CASE("every share runs once, whether workers are awake, asleep, or busy for another caller", "[threads]") {
  std::atomic<int> failures = 0;
  const auto call_often = [&] {
    for (int round = 0; round < 600; ++round) {
      if (!runs_each_once(2 + round % 5, round % 7 == 0)) ++failures;
      if (round % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  };
  call_often();
  {
    const std::jthread other(call_often);
    call_often();
  }
  CHECK(failures == 0);
}
