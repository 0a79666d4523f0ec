// Note [Lazy values]. A Lazy is a value that has not been computed. It holds its operands and watches them for writes
// (Note [Write barrier]). It is made in two ways:
//
// - A large elementwise op gives an ordinary tensor, with its shape, dtype and history, on a storage that has a Lazy in
//   place of memory. Lazy operands make a graph, which a Formula turns into one kernel.
// - An advanced subscript gives a handle that refers to a Lazy directly, since its shape may depend on data. C++
//   evaluates t[mask] before it sees the `= v`, so the read must not happen yet. A proxy class would make
//   `auto y = t[m]; y = y + 1` overwrite t.
//
// This is all that completes one:
// - something asks for its elements, or an elementwise op takes it broadcast or through a view;
// - one of its operands is about to be written, or can be written unseen;
// - a Formula finds that it is costly and will be wanted again, or that it does not fit;
// - its graph is `most_depth` deep;
// - memory is about to grow, and it alone keeps a large operand alive, or it is not among the newest `most_alive`;
// - synchronize() is called.
//
// A thread holds a Lazy's lock for as long as it relies on the operands being unchanged. It passes no write barrier
// meanwhile, since a writer may be waiting for that lock. It may take ReaderLocks under that lock, but under those
// it only tries for one.
#pragma once

#include <array>
#include <mutex>
#include <optional>

#include "kernels/fused.h"
#include "tensor/fixed_list.h"
#include "tensor/input.h"
#include "tensor/spin_lock.h"

namespace inlay::core {

// What an advanced subscript picks from a view.
struct Pick {
  Tensor view;
  Tensor index;  // a mask, or a list of positions
  kernels::PickedAxes axes;
  bool borrows_index = false;  // whether a list is the user's own tensor
  bool of_expanded = false;    // whether the subscripted tensor overlaps itself
};

// How a pick is read. The layers above supply it.
struct Gather {
  Tensor (*run)(const Pick& pick, const Gather& gather, Caller caller);
  Ref<Node> source_node;  // of the view when it was subscripted, if a gradient is needed
  uint64_t sequence = 0;  // the subscript's place in the graph
};

// A read under a mask that covers every axis, as the two tensors that it is a read of. See Note [Under a mask].
struct DenseRead {
  Tensor values;
  Tensor mask;
};

class Lazy final : public Referent {
 public:
  static constexpr int most_depth = 24;
  static constexpr int most_alive = 256;

  // A row-major tensor that will hold one step applied to the inputs, which broadcast to a shape that may be lazy.
  static Tensor elementwise(const kernels::Step& step, std::span<const Input> inputs, const Shape& shape,
                            Device device);

  enum class Purpose : uint8_t {
    subscript,    // it may be read or assigned to
    assignment,   // it is about to be assigned to, so it waits even if its operands can be written unseen
    under_a_mask  // the result of an op on other reads, whose operands nothing else holds
  };
  static Ref<Lazy> read(Pick&& pick, Gather&& gather, Purpose purpose);

  ~Lazy() override { stop_watching(); }

  // From any thread, and any number of times. If it throws, the value is still lazy.
  void complete();
  // A gradient rule will want it, so it is kept unless it is cheap.
  void note_saved() { is_saved_ = true; }
  // See Note [Temporaries].
  void note_last_use() { is_in_last_use_ = true; }

  // The rest is for reads.

  Impl& result();
  // Nothing once the result exists.
  std::optional<Forecast> forecast();
  // Whether it has yet to happen, and is source[mask]. Neither has then been written since.
  bool is_pending_read_of(const Array& source, const Array& mask);
  // For an op that can work under the mask, and spare the read. Only the first to ask may get it.
  std::optional<DenseRead> take_dense();
  // For an assignment through the subscript, which must then drop its handle.
  Pick take_pick();
  Caller caller() const { return {{}, site_.file, site_.line}; }
  uint64_t serial() const { return serial_; }

 private:
  friend class Formula;
  friend class LiveLazies;

  // It outlives its array, since another thread may be about to evict it.
  class Operand final : public Reader {
   public:
    Operand(Lazy& lazy, const Array& held, int at) : Reader(lazy.owner()), array(held), place(at), lazy_(lazy) {}
    Operand(Lazy& lazy, const Array* to_borrow) : Reader(lazy.owner()), borrowed(to_borrow), lazy_(lazy) {}

    const Array& given() const { return borrowed != nullptr ? *borrowed : array; }

    Array array;  // it has no storage once the value has been computed
    // In its place for an assignment, whose pick keeps this alive, and which nearly always ends with no need of more.
    const Array* borrowed = nullptr;
    const int place = 0;  // among the step's operands

   private:
    void evict(Copies& /*copies*/) override { lazy_.before_write(); }

    Lazy& lazy_;
  };
  struct Number {
    int place;
    Constant value = {};
  };

  Lazy(Storage& storage, const kernels::Step& step, const Shape& shape);
  Lazy(const Array& source, Pick&& pick, Gather&& gather, Purpose purpose);
  static Ref<Storage> reserve(const kernels::Step& step, const Shape& shape, Device device);
  static Tensor copy_of(const Array& array);

  bool is_read() const { return is_a_read; }
  Counted& owner() { return is_read() ? static_cast<Counted&>(*this) : *storage_; }
  // Whether anything but other lazy values can ask for it.
  bool is_named() const { return is_read() || storage_->holders() > storage_->lazy_holders(); }
  // Whether its steps can stand for the array, in a formula of that shape on that device.
  bool lines_up(const Array& array, const Shape& shape, Device device) const;
  void take_lazy_operand(const Array& given);
  Tensor publish(Ref<Storage> storage);

  [[nodiscard]] bool start_watching();
  void stop_watching() noexcept;
  void leave_operands() noexcept;
  void leave_all() noexcept;
  void let_go() noexcept;
  void end_elementwise() noexcept;

  void stop_borrowing();
  std::unique_lock<SpinLock> lock_as_read();

  void before_write();
  void complete_elementwise();
  void complete_read();

  SpinLock lock_;
  const DType dtype_;
  const Device device_;
  uint8_t depth_ = 1;
  uint8_t uses_ = 0;  // how many kernels have computed it without keeping it
  std::atomic<bool> is_saved_ = false;
  std::atomic<uint8_t> barriers_ = 0;  // that hold its storage just now
  bool is_in_last_use_ = false;
  bool is_worth_listing_ = true;  // see LiveLazies
  const kernels::Site site_ = thread_state.site;
  FixedList<Operand, kernels::max_arity> operands_;

  // Of an elementwise value.
  Storage* const storage_ = nullptr;  // which owns it
  const kernels::Step step_ = {};
  const Shape shape_;
  FixedList<Number, kernels::max_arity> numbers_;

  // Of a read, whose operands are its source and its index.
  Pick pick_;  // it has tensors only for as long as it can be assigned through
  Gather gather_ = {};
  const ThreadState* maker_ = nullptr;
  uint64_t serial_ = 0;  // for its result, which counts as made when the subscript was
  Tensor result_;
  Purpose purpose_ = Purpose::subscript;
  bool is_of_dry_run_ = false;
  bool is_over_ = false;  // it has been computed, or has given its pick to an assignment and cannot be asked for
  std::atomic<bool> has_been_used_ = false;

  ReaderLocks locks_;  // of its operands, and of the list if it is on it

  // Changed under those locks, by a thread that holds its owner. While it watches, its operands count as lazy holders.
  bool is_watching_ = false;
  bool is_listed_ = false;
  bool keeps_orphan_ = false;
  Lazy* older_ = nullptr;
  Lazy* newer_ = nullptr;
};

inline bool is_lazy(Input input) { return input.tensor != nullptr && input.tensor->is_lazy(); }

// Null unless the tensor is the result of an advanced subscript, which may have been read already.
inline Lazy* read_behind(const Tensor& t) {
  Referent* referent = Handle::referent(t);
  return referent != nullptr && referent->is_a_read ? static_cast<Lazy*>(referent) : nullptr;
}

// While one lives, this thread holds the lock of a Lazy, and must not start on any that it does not need.
class Computing {
 public:
  Computing() { ++thread_state.lazy_locks; }
  Computing(const Computing&) = delete;
  Computing& operator=(const Computing&) = delete;
  ~Computing() { --thread_state.lazy_locks; }
};

}  // namespace inlay::core
