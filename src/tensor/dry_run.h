// Note [Dry runs]. infer_shape runs the user's function for its shapes alone. That function may capture real tensors,
// such as a module's weights, and make new ones on any device. So during a dry run impl() gives a stand-in on the meta
// device for every tensor that is elsewhere, and new tensors are made there. No op has to know, and no real tensor is
// read or changed. An op whose result has a size that only data can tell asks the dry run for one.
//
// The run is told of each op and subscript, and of each size that the function reads. See Note [Proved sizes].
#pragma once

#include <any>
#include <map>

#include "tensor/op_call.h"

namespace inlay::core {

class DryRun : public StandIns {
 public:
  // A size that data would decide.
  virtual int64_t fresh_size() = 0;
  // The function has asked for an element, on which anything may depend.
  virtual void note_need_of_values() = 0;
  // The function has asked for a property, which is named by its method; for a size, along that axis.
  virtual void note_query(const Impl& t, std::string_view property, std::optional<int64_t> axis, Caller caller) = 0;
  // For a function outside the table.
  virtual void note_same_shape(const Impl& result, const Impl& source) = 0;
  // The result is known by its serial, since it may be lazy. Any advanced indices give its axes from `first_picked`.
  virtual void note_subscript(uint64_t result, const Impl& source, const Key& key, int first_picked) = 0;

  // See FollowedOp. The other two are called only if the first gives true.
  virtual bool begin_op(const OpInfo& op, Arguments arguments, bool is_outermost) = 0;
  virtual void note_result(const Impl& result) = 0;
  virtual void end_op() noexcept = 0;

  // The stand-in for state that is not a tensor: a copy, which lasts until the run ends.
  template <class T>
  T& copy_of(const T& state) {
    std::any& copy = copies_[&state];
    return copy.type() == typeid(T) ? std::any_cast<T&>(copy) : copy.emplace<T>(state);
  }

 protected:
  ~DryRun() = default;

 private:
  std::map<const void*, std::any> copies_;
};

// While it lives, this thread is in that dry run, or in none.
class InDryRun {
 public:
  explicit InDryRun(DryRun* run)
      : before_(std::exchange(thread_state.dry_run, run)), stand_ins_(std::exchange(thread_state.stand_ins, run)) {}
  InDryRun(const InDryRun&) = delete;
  InDryRun& operator=(const InDryRun&) = delete;
  ~InDryRun() {
    thread_state.dry_run = before_;
    thread_state.stand_ins = stand_ins_;
  }

 private:
  DryRun* before_;
  StandIns* stand_ins_;
};

// Tells this thread's dry run of one op, and of its results in order.
class FollowedOp {
 public:
  FollowedOp(const OpInfo& op, Arguments arguments, bool is_outermost)
      : run_(thread_state.dry_run->begin_op(op, arguments, is_outermost) ? thread_state.dry_run : nullptr) {}
  FollowedOp(const FollowedOp&) = delete;
  FollowedOp& operator=(const FollowedOp&) = delete;
  ~FollowedOp() {
    if (run_ != nullptr) run_->end_op();
  }

  void note_result(const Tensor& result) const {
    if (run_ != nullptr) run_->note_result(impl(result));
  }

 private:
  DryRun* run_;
};

inline bool is_dry_run() { return thread_state.dry_run != nullptr; }
// What to read and write in place of a count, an option or a generator that the user's function may have captured.
template <class T>
T& actual_state(T& state) {
  return is_dry_run() ? thread_state.dry_run->copy_of(state) : state;
}
// Where a tensor goes that is asked for on this device.
inline Device actual_device(Device asked) { return is_dry_run() ? Device("meta") : asked; }

}  // namespace inlay::core
