// Note [Pending results]. A large elementwise op does no work. Its result is an ordinary tensor, with its shape, dtype
// and history, on a storage that has a formula in place of memory. Another elementwise op, a reduction, a write or a
// masked read takes that formula over (see draft.h), so a whole statement runs as one kernel. Anything else asks the
// storage for its data, which completes it: the formula runs, and lets go of its arrays.
//
// A result is also completed
// - before one of its arrays is written, since it watches them (Note [One door for writes]);
// - when it turns out to have a name, or is used a second time, so that its work is not done over and over;
// - when the program lets go of a large array that it reads, so that it keeps no more alive than its own memory;
// - by synchronize().
//
// The arrays of a formula are always complete, so nothing chains. A thread holds a result's mutex for as long as it
// relies on those arrays being unchanged. It opens no door meanwhile, since a writer may be waiting for that mutex.
#pragma once

#include <mutex>
#include <optional>

#include "tensor/formula.h"
#include "tensor/scope.h"
#include "tensor/unfinished.h"

namespace inlay::core {

// A formula that has some work finished before any of its arrays changes. The work's mutex guards it.
class WatchedFormula {
 public:
  // Whether the work is also finished once nothing else holds one of the arrays.
  enum class WhenAlone { finish, wait };

  WatchedFormula(Formula formula, WhenAlone when_alone) : formula_(std::move(formula)), when_alone_(when_alone) {}
  WatchedFormula(const WatchedFormula&) = delete;
  WatchedFormula& operator=(const WatchedFormula&) = delete;
  ~WatchedFormula() { let_go(); }

  // False if an array is exposed, so that the work cannot wait.
  [[nodiscard]] bool start_watching(Unfinished& work);
  void let_go() noexcept;

  const Formula& operator*() const { return formula_; }
  const Formula* operator->() const { return &formula_; }

 private:
  class Watch final : public Reader {
   public:
    explicit Watch(Unfinished& work) : Reader(work.owner()), work_(work) {}

   private:
    void evict(Copies& /*copies*/) override { work_.finish(); }
    Unfinished& work_;
  };

  Formula formula_;
  WhenAlone when_alone_;
  size_t watching_ = 0;
  std::optional<Watch> watches_[kernels::max_inputs];
};

class Pending final : public Unfinished {
 public:
  // A row-major array that will hold a value of the formula. An error in computing it will name the running op.
  static Array put_off(Formula formula, Formula::Value value, const Shape& shape, Device device);

  // Whether two arrays are sure to have the same elements, because they are the same computation. It runs neither.
  static bool are_the_same(const Array& a, const Array& b);

  Pending(Storage& storage, Formula formula, Formula::Value value, const Shape& shape);
  ~Pending() = default;

  void finish() override;

  // A gradient rule will want it, so it is kept unless it is cheap.
  void note_saved() {
    if (!is_cheap_) uses_ = most_uses;
  }
  // See Note [Temporaries].
  void note_last_use() { is_in_last_use_ = true; }
  bool is_in_last_use() const { return is_in_last_use_; }
  // Whether computing it again takes no longer than writing it and reading it back.
  bool is_cheap() const { return is_cheap_; }
  // Whether each element can be computed just before `target` has its own written.
  bool can_run_while_writing(const Array& target);

 private:
  friend class Draft;
  static constexpr int most_uses = 4;

  static std::optional<Formula> formula_of(const Array& array);
  bool is_all_of(const Array& array) const;
  bool grant_use();
  void complete();

  std::mutex mutex_;
  Storage& storage_;
  WatchedFormula formula_;
  const Formula::Value value_;
  const Shape shape_;
  const DType dtype_;
  const kernels::Site site_ = thread_state.site;
  const uint64_t birth_;  // a thread that holds several mutexes takes the oldest first
  // These describe the formula, and need no lock.
  const size_t step_count_;
  const size_t array_count_;
  const bool is_cheap_;
  std::atomic<int> uses_ = 0;
  bool is_in_last_use_ = false;
};

}  // namespace inlay::core
