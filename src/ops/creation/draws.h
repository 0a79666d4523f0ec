// Where each random op gets its seed and its stream.
#pragma once

#include <optional>
#include <vector>

#include "inlay/generator.h"
#include "tensor/scope.h"

namespace inlay::core {

// Ranks start from one seed, so that they make the same plain tensors. What they draw for their own share of the data
// must differ, so the two guards below vary its seed. Their generators stay in step, and rank 0 draws as one process.
enum class Draw { elements, one_number, dropout };

// The state for one random op, from the generator that this thread draws from, or from a log that is being replayed.
Generator next_draw(Draw kind);

// While it lives, this thread draws for that part of a sharded tensor, or else for one that is the same on every rank.
class DrawsForPart {
 public:
  explicit DrawsForPart(std::optional<int> number);
  DrawsForPart(const DrawsForPart&) = delete;
  DrawsForPart& operator=(const DrawsForPart&) = delete;
  ~DrawsForPart();

  const std::optional<int> part;

 private:
  const DrawsForPart* outer_;
};

// While it is the newest that lives, dropout in every thread is that of this replica of a model.
class DrawsForReplica {
 public:
  explicit DrawsForReplica(int number);
  DrawsForReplica(const DrawsForReplica&) = delete;
  DrawsForReplica& operator=(const DrawsForReplica&) = delete;
  ~DrawsForReplica();

  const int replica;

 private:
  DrawsForReplica* older_;
};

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
  Generator next(Draw kind);

 private:
  DrawLog* outer_ = std::exchange(thread_state.draw_log, this);
  std::vector<Generator> draws_;
  size_t replayed_ = 0;
  bool replays_ = false;
};

}  // namespace inlay::core
