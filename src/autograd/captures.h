// The tensors that a function uses without having made them. They are saved in its first run, and a later run sees them
// as they were. So it gives the same result whatever has been written since, and its own writes are not repeated.
#pragma once

#include <unordered_map>

#include "autograd/record.h"

namespace inlay::core {

struct Captures {
  struct Capture {
    Saved value;
    std::weak_ptr<GradSlot> slot;
  };

  // Whether the first run made the tensor.
  bool has_made(const Impl& t) const { return t.serial > first_serial && t.serial <= last_serial; }

  std::unordered_map<uint64_t, Capture> by_serial;
  uint64_t first_serial = 0;
  uint64_t last_serial = 0;
};

// What the two kinds of run share. One may lie within another, or within a dry run.
class CapturingRun : public StandIns {
 public:
  CapturingRun(const CapturingRun&) = delete;
  CapturingRun& operator=(const CapturingRun&) = delete;

 protected:
  CapturingRun() : outer_(std::exchange(thread_state.stand_ins, this)) {}
  ~CapturingRun() { thread_state.stand_ins = outer_; }

  bool is_new(const Impl& t) const { return t.serial > start_ && t.serial <= thread_state.last_serial; }
  Impl& as_outer_sees(Impl& t) const { return outer_ != nullptr ? outer_->stand_in(t) : t; }

  const uint64_t start_ = next_serial();

 private:
  StandIns* outer_;
};

class FirstRun final : CapturingRun {
 public:
  FirstRun(Captures& captures, Recorder& recorder) : captures_(captures), recorder_(recorder) {}
  ~FirstRun();

 private:
  Impl& stand_in(Impl& t) override;

  Captures& captures_;
  Recorder& recorder_;
};

class LaterRun final : CapturingRun {
 public:
  explicit LaterRun(const Captures& captures) : captures_(captures) {}

 private:
  Impl& stand_in(Impl& t) override;

  const Captures& captures_;
  std::unordered_map<uint64_t, Tensor> stand_ins_;
};

}  // namespace inlay::core
