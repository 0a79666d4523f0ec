// Loading, for a caller that has the last word on whether it goes ahead.
#pragma once

#include <functional>

#include "inlay/training.h"

namespace inlay::nn {

// Called when all that can fail has been done, and nothing has changed. It may throw.
using BeforeChanges = std::function<void()>;

// Module::load_state_dict and load_run.
Unmatched load_into(Module& module, State state, const LoadOptions& options, const BeforeChanges& before_changes);
int64_t load_into(const Run& run, const std::string& path, const BeforeChanges& before_changes);

}  // namespace inlay::nn
