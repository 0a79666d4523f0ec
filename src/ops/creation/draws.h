// Where each random op gets its seed and its stream.
#pragma once

#include <vector>

#include "inlay/generator.h"
#include "tensor/scope.h"

namespace inlay::core {

// The state for one random op, from the generator that this thread draws from, or from a log that is being replayed.
Generator next_draw();

// While it lives, it notes what this thread's random ops draw, or gives them that again. Other threads may draw from
// the same generator in between, so its state at the start would not be enough.
class DrawLog {
 public:
  // It notes them.
  DrawLog() = default;
  explicit DrawLog(std::vector<Generator> to_replay) : draws_(std::move(to_replay)), replays_(true) {}
  DrawLog(const DrawLog&) = delete;
  DrawLog& operator=(const DrawLog&) = delete;
  ~DrawLog() { thread_state.draw_log = outer_; }

  const std::vector<Generator>& draws() const { return draws_; }
  Generator next();

 private:
  DrawLog* outer_ = std::exchange(thread_state.draw_log, this);
  std::vector<Generator> draws_;
  size_t replayed_ = 0;
  bool replays_ = false;
};

}  // namespace inlay::core
