// The switches of fusion, by which a statement makes one pass over memory. Only time and memory depend on them.
#pragma once

#include <cstdint>

#include "inlay/autograd.h"

#pragma GCC visibility push(default)
namespace inlay {

/// An elementwise op is fused if its result has at least this many elements. A program starts with the value of the
/// environment variable INLAY_FUSION_THRESHOLD, which is a number or "off", or else with 2,048.
int64_t fusion_threshold(Caller = {});
/// Sets it for all threads. INT64_MAX turns fusion off.
void set_fusion_threshold(int64_t elements, Caller = {});

/// While it lives, each op of this thread runs when it is called.
struct NoFusion : private detail::ModeGuard {
  NoFusion() : ModeGuard(detail::Mode::fusion, false) {}
};

}  // namespace inlay
#pragma GCC visibility pop
