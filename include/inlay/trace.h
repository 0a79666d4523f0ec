// A record of the ops that ran.
#pragma once

#include <string>
#include <vector>

#include "inlay/error.h"

namespace inlay::core {
struct TraceLog;
}

#pragma GCC visibility push(default)
namespace inlay {

struct TraceEvent {
  /// `fused` is a kernel that does the work of earlier ops, which it names: "mul, exp".
  enum class Kind { op, gradient, copy_before_write, fused };

  Kind kind = Kind::op;
  std::string name;
  std::string file;  ///< with `line`, the call; for a gradient, the call of its forward op
  int line = 0;
  double start_us = 0;     ///< since the trace began
  double duration_us = 0;  ///< on the host, where CPU kernels run
  double gpu_us = 0;       ///< on the GPU, if the op ran there
  int64_t bytes = 0;       ///< the size of a copy made before a write
};

/// Records the ops that this thread runs while it lives. Traces may nest.
class Trace {
 public:
  Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// Public names, in order. An assignment is one entry, its route; a gradient rule is "masked_fill_grad" and the like.
  std::vector<std::string> ops() const;
  /// The same with lines and times, the fused kernels, and the copies made before writes. Waits for a GPU in use.
  std::vector<TraceEvent> events() const;
  /// Writes Chrome trace JSON, which Perfetto opens.
  void save(const std::string& path, Caller = {}) const;

 private:
  core::TraceLog* log_;
};

}  // namespace inlay
#pragma GCC visibility pop
