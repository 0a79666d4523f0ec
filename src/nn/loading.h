// Loading and saving in steps, for a caller that has the last word on whether they go ahead.
#pragma once

#include <functional>

#include "inlay/training.h"

namespace inlay::nn {

// Called when all that can fail has been done, and nothing has changed. It may throw.
using BeforeChanges = std::function<void()>;

// Module::load_state_dict.
Unmatched load_into(Module& module, State state, const LoadOptions& options, const BeforeChanges& before_changes);

// The two halves of save_run.
State entries_of(const Run& run, int64_t step);
void write_run(const std::string& path, const Run& run, const State& entries);

// Before the name of an entry in which ranks differ, for the values of each, stacked.
inline constexpr std::string_view of_each_rank = "ranks.";

// The three steps of load_run. The second leaves the entries as one of so many ranks needs them.
State read_run(const std::string& path, const Run& run);
void keep_own_entries(State& entries, const Run& run, int rank, int ranks);
int64_t load_into(const Run& run, State entries, const BeforeChanges& before_changes);

}  // namespace inlay::nn
