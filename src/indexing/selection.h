// The result of an advanced subscript.
//
// Note [Deferred reads]. C++ evaluates t[mask] before it sees the `= v`, so the read must not happen yet. It is put off
// until the result is used, or until the source or an index is about to change (Note [One door for writes]). The graph
// edge, the grad mode and the line are those of the subscript. Only the handle that the subscript returned may assign
// through it, and only until it is first used; after that the source is let go. Once that handle has been moved
// from or is gone, the read happens, so that a stored result does not keep a large source alive. A move into an
// argument is the exception, since the op may be able to spare the read: see Note [Under a mask].
//
// A write through a pointer cannot be seen coming, so memory that is exposed is read at once, as all is in a dry
// run. The exception is a subscript that is about to be assigned to, as the value on the right announces: C++ evaluates
// that first.
#pragma once

#include <atomic>
#include <mutex>

#include "autograd/node.h"
#include "indexing/subscript.h"
#include "tensor/dry_run.h"
#include "tensor/unfinished.h"

namespace inlay::core {

class Selection final : public Deferred, Unfinished {
 public:
  static Ref<Selection> defer(Subscript&& subscript, Caller caller);
  ~Selection() override { unwatch(); }

  Impl& resolve() override;
  std::optional<Forecast> forecast() override;
  void drop_right() noexcept override;
  void become_argument() noexcept override;
  std::optional<DenseRead> take_dense() override;
  void finish() override { read_now(); }
  // For an assignment. The read is called off unless another handle still wants it.
  Subscript claim();
  Caller caller() const { return caller_; }

 private:
  class Watch final : public Reader {
   public:
    explicit Watch(Selection& selection) : Reader(selection), selection_(selection) {}

   private:
    void evict(Copies&) override { selection_.read_now(); }
    Selection& selection_;
  };

  Selection(Subscript&& subscript, Caller caller);
  bool start_watching();
  bool has_dense_form() const;
  void complete();
  void read_now();
  void unwatch() noexcept;
  void let_go() noexcept;

  std::mutex mutex_;
  Subscript subscript_;  // empty once nothing can need it
  Caller caller_;
  bool assignable_ = true;
  bool was_taken_ = false;
  const bool is_of_dry_run_ = is_dry_run();
  Ref<Node> edge_;
  uint64_t sequence_ = 0;
  Watch source_{*this};
  Watch index_{*this};
  Tensor result_;
  std::atomic<bool> used_ = false;
};

}  // namespace inlay::core
