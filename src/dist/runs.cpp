// The runs of all ranks in one file. It is nn::save_run's for rank 0, with more entries where the ranks differ.
#include "dist/access.h"
#include "dist/linear_maps.h"
#include "inlay/dist/data_parallel.h"
#include "nn/loading.h"
#include "tensor/scope.h"

namespace inlay::dist {

using namespace core;

namespace {

std::string forms_of(const nn::State& entries) {
  std::string all;
  for (const auto& [name, values] : entries) all += name + described(values.dtype(), values.shape(), {});
  return all;
}

// On rank 0, the values of all ranks, stacked.
Tensor stacked_on_first_rank(ProcessGroup& process_group, const Tensor& values) {
  Parts sent(process_group.size());
  sent[0].size = 1;
  const Parts received = even_parts(process_group.rank() == 0 ? process_group.size() : 0, process_group.size());
  Tensor own;
  process_group.check([&] {
    own = values.detach().to(Device()).unsqueeze(0);
    return "an entry in which the ranks differ";
  });
  return dealt(process_group, own, 0, sent, received);
}

// Files may instead list the generators of every rank after the run's own: for each, its thread's and then the run's.
void keep_own_listed_generators(nn::State& entries, const nn::Run& run, const ProcessGroup& process_group) {
  const auto listed = [](size_t index) { return fmt::format("generators.{}", index); };
  const size_t first = run.generators.size();
  const size_t per_rank = 1 + first;
  size_t count = 0;
  while (entries.contains(listed(first + count) + ".seed")) ++count;
  if (count == 0) return;
  if (count != per_rank * process_group.size())
    fail("the file has generators for each of {} ranks, but there are {}", count / per_rank, process_group.size());
  for (size_t index = 0; index < count; ++index) {
    for (const char* field : {".seed", ".draws"}) {
      auto entry = entries.extract(listed(first + index) + field);
      if (!entry) fail(R"(the file lacks "{}{}")", listed(first + index), field);
      if (index / per_rank != static_cast<size_t>(process_group.rank())) continue;
      const size_t place = index % per_rank;
      entries[(place == 0 ? "random" : listed(place - 1)) + field] = entry.mapped();
    }
  }
}

}  // namespace

void save_run(const std::string& path, const nn::Run& run, int64_t step, const Group& group, Caller caller) {
  const Scope scope("save_run", caller);
  ProcessGroup& process_group = Access::process_group(group);
  nn::State entries;
  std::vector<int64_t> own_hashes;
  process_group.check([&] {
    entries = nn::entries_of(run, step);
    for (const auto& [name, values] : entries)
      own_hashes.push_back(process_group.size() > 1 ? hash_of_values(values) : 0);
    return fmt::format("step {} and {} entries, whose names, dtypes and shapes have hash {:x}", step, entries.size(),
                       std::hash<std::string>()(forms_of(entries)));
  });

  const std::vector<int64_t> hashes = process_group.gather(own_hashes);
  nn::State differing;
  size_t index = 0;
  for (const auto& [name, values] : entries) {
    bool differs = false;
    for (int rank = 1; rank < process_group.size(); ++rank)
      differs |= hashes[rank * entries.size() + index] != hashes[index];
    if (differs) differing[std::string(nn::of_each_rank) + name] = stacked_on_first_rank(process_group, values);
    ++index;
  }
  entries.merge(differing);
  process_group.check([&] {
    if (process_group.rank() == 0) nn::write_run(path, run, entries);
    return "the file complete";
  });
}

int64_t load_run(const std::string& path, const nn::Run& run, const Group& group, Caller caller) {
  const Scope scope("load_run", caller);
  ProcessGroup& process_group = Access::process_group(group);
  nn::State entries;
  process_group.check([&] {
    entries = nn::read_run(path, run);
    std::string all = forms_of(entries);
    for (const auto& [name, values] : entries)
      all += std::to_string(process_group.size() > 1 ? hash_of_values(values) : 0);
    const bool has_step = entries.contains("step") && entries["step"].numel() == 1;
    return fmt::format("a file of step {} and hash {:x}", has_step ? entries["step"].item<int64_t>() : -1,
                       std::hash<std::string>()(all));
  });

  // Each rank has one more check: when it is ready to change the run, or else when it has failed to get that far.
  bool has_checked = false;
  try {
    keep_own_listed_generators(entries, run, process_group);
    nn::keep_own_entries(entries, run, process_group.rank(), process_group.size());
    return nn::load_into(run, std::move(entries), [&] {
      has_checked = true;
      process_group.check([] { return "a file that fits"; });
    });
  } catch (...) {
    if (!has_checked) process_group.check([]() -> std::string { throw; });
    throw;
  }
}

}  // namespace inlay::dist
