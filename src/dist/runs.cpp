// A data-parallel run in one file. It is nn::save_run's. If the ranks' generators differ, those of every rank follow
// the run's own in its list of generators: for each rank, its thread's and then the run's.
#include "dist/access.h"
#include "inlay/dist/data_parallel.h"
#include "inlay/io.h"
#include "nn/loading.h"
#include "tensor/scope.h"

namespace inlay::dist {

using namespace core;

namespace {

// This rank's, as pairs of numbers.
std::vector<int64_t> generator_states(const nn::Run& run) {
  std::vector<int64_t> numbers;
  const auto add = [&](const Generator& generator) {
    numbers.push_back(static_cast<int64_t>(generator.seed));
    numbers.push_back(static_cast<int64_t>(generator.draws));
  };
  add(random_state());
  for (size_t i = 0; i < run.generators.size(); ++i) {
    if (run.generators[i] == nullptr) fail("generator {} is null", i);
    add(*run.generators[i]);
  }
  return numbers;
}

// Empty if every rank has the same.
std::vector<Generator> generators_of_all(Team& team, const std::vector<int64_t>& own) {
  const std::vector<int64_t> numbers = team.gather(own);
  std::vector<Generator> all;
  bool differ = false;
  for (size_t i = 0; i < numbers.size(); ++i) differ = differ || numbers[i] != own[i % own.size()];
  for (size_t i = 0; differ && i < numbers.size(); i += 2)
    all.push_back({static_cast<uint64_t>(numbers[i]), static_cast<uint64_t>(numbers[i + 1])});
  return all;
}

nn::Run with_generators(nn::Run run, std::vector<Generator>& more) {
  for (Generator& generator : more) run.generators.push_back(&generator);
  return run;
}

size_t generators_in_file(const std::string& path) {
  const nn::State entries = inlay::load_safetensors(path, "meta");
  size_t count = 0;
  while (entries.contains(fmt::format("generators.{}.seed", count))) ++count;
  return count;
}

// Each rank has one check: when it is ready to change the run, or else when it has failed to get that far.
int64_t load_on_all(Team& team, const std::string& path, const nn::Run& run) {
  bool has_checked = false;
  try {
    return nn::load_into(run, path, [&] {
      has_checked = true;
      team.check([] { return "a file that fits"; });
    });
  } catch (...) {
    if (!has_checked) team.check([]() -> std::string { throw; });
    throw;
  }
}

}  // namespace

void save_run(const std::string& path, const nn::Run& run, int64_t step, const Group& group, Caller caller) {
  const Scope scope("save_run", caller);
  Team& team = Access::team(group);
  std::vector<int64_t> own;
  team.check([&] {
    own = generator_states(run);
    return fmt::format("step {} and {} generators", step, run.generators.size());
  });
  std::vector<Generator> all = generators_of_all(team, own);
  team.check([&] {
    if (team.rank() == 0) nn::save_run(path, with_generators(run, all), step);
    return "the file complete";
  });
}

int64_t load_run(const std::string& path, const nn::Run& run, const Group& group, Caller caller) {
  const Scope scope("load_run", caller);
  Team& team = Access::team(group);
  const size_t per_rank = 1 + run.generators.size();
  std::vector<Generator> all;
  team.check([&] {
    const size_t extra = std::max(generators_in_file(path), run.generators.size()) - run.generators.size();
    if (extra != 0 && extra != per_rank * team.size())
      fail("the file has generators for each of {} ranks, but there are {}", extra / per_rank, team.size());
    all.resize(extra);
    return fmt::format("{} generators", extra);
  });
  const int64_t step = load_on_all(team, path, with_generators(run, all));
  if (all.empty()) return step;
  const Generator* own = &all[per_rank * team.rank()];
  set_random_state(own[0]);
  for (size_t i = 0; i < run.generators.size(); ++i) *run.generators[i] = own[1 + i];
  return step;
}

}  // namespace inlay::dist
