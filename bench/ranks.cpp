// Times work that is shared among however many ranks it is started on. ranks.py runs it. usage: ranks [PART_OF_A_NAME]
// Prints lines of `name value`: median microseconds, or bytes.
#include <inlay/all.h>
#include <mpi.h>
#include <sys/resource.h>

#include <cstdio>
#include <functional>
#include <string>

#include "../examples/transformer.h"
#include "measure.h"

using namespace inlay;

namespace {

constexpr int64_t elements = int64_t{1} << 26;

void report(const std::string& name, double value) {
  if (dist::world().rank() == 0) std::printf("%s %.2f\n", name.c_str(), value);
}

// Every rank must make as many calls, so their number cannot come from the clock. A sample ends with the slowest rank.
double sample(const std::function<void()>& run, int calls) {
  return sample_us(
      run, [] { MPI_Barrier(MPI_COMM_WORLD); }, calls);
}

double median_of(int samples, const std::function<void()>& run) {
  sample(run, 3);
  std::vector<double> times(samples);
  for (double& time : times) time = sample(run, 1);
  return median(times);
}

void time_masks() {
  manual_seed(dist::world().rank());
  const dist::Sharded t = dist::from_local(randn({elements / dist::world().size()}));
  const dist::Sharded mask = t > 0;
  mask.local().data<const bool>();
  report("masks/fill", median_of(21, [&] { t[mask] = 1; }));
  rusage usage = {};
  getrusage(RUSAGE_SELF, &usage);
  report("masks/resident_bytes", static_cast<double>(usage.ru_maxrss) * 1024);
  report("masks/clip", median_of(21, [&] { t[abs(t) > 0.5] *= -1; }));
  report("masks/read", median_of(21, [&] { t[mask].local().data<const float>(); }));
  const dist::Sharded values = t[mask];
  report("masks/values", median_of(21, [&] { t[mask] = values; }));
}

// It takes turns with the same step under no_sync, which shows what the machine allows.
void time_step(const std::string& name, nn::Module& model, int samples, const std::function<Tensor()>& loss) {
  const dist::DataParallel parallel(model);
  AdamW optimizer(model.parameters());
  const auto step = [&] {
    optimizer.zero_grad();
    loss().backward();
    optimizer.step();
  };
  sample(step, 3);
  std::vector<double> together;
  std::vector<double> apart;
  for (int turn = 0; turn < samples; ++turn) {
    together.push_back(sample(step, 1));
    const auto quiet = parallel.no_sync();
    apart.push_back(sample(step, 1));
  }
  report(name, median(together));
  report(std::string(name).append("_no_sync"), median(apart));
}

// The batch is the same however many ranks share it.
void time_steps() {
  const int ranks = dist::world().size();
  transformer::Model small({.vocabulary = 96});
  const Tensor ids = randint(0, 96, {32 / ranks, 64});
  time_step("step/char", small, 101, [&] { return small.loss(ids, ids); });

  transformer::Model wide({.vocabulary = 4096, .context = 128, .width = 384, .heads = 6, .layers = 4});
  const Tensor more_ids = randint(0, 4096, {16 / ranks, 128});
  time_step("step/wide", wide, 7, [&] { return wide.loss(more_ids, more_ids); });
}

// Bare MPI sums into memory that it is given, and inlay into a new tensor. They take turns.
void time_sums() {
  for (const int64_t count : {1 << 4, 1 << 14, 1 << 18, 1 << 22, 1 << 25}) {
    const Tensor x = ones({count});
    const Tensor out = zeros({count});
    const float* from = x.data<const float>();
    float* to = out.data<float>();
    const int calls = static_cast<int>(std::clamp<int64_t>((1 << 24) / count, 1, 2000));
    std::vector<double> ours;
    std::vector<double> bare;
    for (int turn = 0; turn < 21; ++turn) {
      ours.push_back(sample([&] { dist::all_reduce(x); }, calls));
      bare.push_back(
          sample([&] { MPI_Allreduce(from, to, static_cast<int>(count), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD); }, calls));
    }
    report(std::string("all_reduce/").append(std::to_string(4 * count)), median(ours));
    report(std::string("bare_mpi/").append(std::to_string(4 * count)), median(bare));
  }
}

}  // namespace

// NOLINTNEXTLINE(bugprone-exception-escape): one that escapes ends the job, with its message
int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const std::string only = argc > 1 ? argv[1] : "";
  const auto is_wanted = [&](const std::string& name) { return name.find(only) != std::string::npos; };
  if (is_wanted("masks")) time_masks();
  if (is_wanted("step")) time_steps();
  if (is_wanted("all_reduce") && dist::world().size() > 1) time_sums();
  MPI_Finalize();
}
