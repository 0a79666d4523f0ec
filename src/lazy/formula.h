// The steps of one kernel: a graph of lazy values laid out in a list, and whatever the op that needs them adds. See
// Note [Lazy values].
#pragma once

#include "lazy/lazy.h"

namespace inlay::core {

// It holds the locks of the lazy values that it takes in, so no write barrier may be passed while it lives. No step is
// listed twice, so what two operands have in common is computed once.
class Formula {
 public:
  using Value = int;  // the place of a step

  // For an op that works on these inputs, which broadcast to the shape. Those that are lazy are taken in or completed.
  Formula(const Shape& shape, Device device, Inputs inputs);
  // For completing a lazy array.
  explicit Formula(const Array& lazy);
  Formula(const Formula&) = delete;
  Formula& operator=(const Formula&) = delete;
  ~Formula() { unlock(); }

  // Whether two arrays are sure to have the same elements, because they are the same computation. It runs neither.
  static bool are_the_same(const Array& a, const Array& b);

  bool takes_in_any() const { return !taken_.empty(); }
  // One of the inputs. A number is stored in `dtype`; a tensor keeps its own.
  Value value_of(Input input, DType dtype);
  Value value_of(Input input) { return value_of(input, input.tensor->dtype); }
  Value cast(Value value, DType dtype);
  Value map(kernels::Op op, DType compute, DType result, Value first, Value second);

  // They are borrowed, and one may be replaced by another of its dtype.
  std::span<const Array*> arrays() { return {arrays_.begin(), arrays_.size()}; }

  // Calls kernel(program), which gives whether it ran.
  template <class Kernel>
  bool run(Value value, Value mask, const Kernel& kernel) {
    const Run run(*this, {shape_->begin(), shape_->size()}, value, mask);
    const bool has_run = kernel(run.program);
    if (has_run) note_use();
    return has_run;
  }
  // out = value, where the mask (if there is one) is set. `out` has the value's dtype, and overlaps only those arrays
  // that are the very same elements.
  void store(const kernels::View& out, Value value, Value mask = kernels::Program::no_mask);

  // For a write. The values that only temporaries in their last use hold need no barrier where they read the very
  // elements that are written. See Note [Temporaries].
  void stop_watching(const Array& target);
  // After that write, which has left them wrong.
  void end_temporaries();

 private:
  friend Lazy;
  using StepSet = uint64_t;
  using TakenSet = uint64_t;
  static_assert(kernels::max_steps <= 64);
  static constexpr int most_roots = 3;
  enum class Goal { use, completion, comparison };

  struct Taken {
    Lazy* lazy;
    Value value;
    int references = 0;  // from the operands of others that are taken in
    TakenSet parts = 0;  // the lazy values that it is computed from, itself included
    bool is_root = false;
  };
  struct Root {
    const Array* array;
    Value value;
  };
  struct Run {
    Run(const Formula& formula, std::span<const int64_t> shape, Value value, Value mask);

    int64_t strides[max_rank];
    FixedList<kernels::View, kernels::max_inputs> inputs;
    kernels::Program program;
    Span span;
  };

  Formula(const Shape& shape, Device device) : shape_(&shape), device_(device) {}
  bool take_in_roots(Goal goal);
  // These give `unfinished` if a lock is taken, or something is in the way.
  Value take_in_root(const Array& array);
  Value take_in(const Array& array, Taken* user);
  Value take_in_elements(const Array& array);
  Value take_in_step(Taken& taken);
  Value give_up(Lazy* in_the_way);
  bool has_room_for(size_t steps) const;
  Lazy* first_to_keep(Goal goal) const;
  Lazy* largest_taken() const;
  bool is_cheap(const Taken& taken) const;
  int other_holders(const Taken& taken) const;
  bool is_temporary(size_t taken) const { return (temporaries_ >> taken & 1) != 0; }
  void unlock() noexcept;
  void unlock_last() noexcept;
  void note_use();
  std::string description() const;

  using Operands = std::array<Value, kernels::max_arity>;
  Value add_leaf(kernels::Step::Kind kind, DType dtype);
  Value add_computed(const kernels::Step& step, const Operands& operands);
  size_t place_of(const Array& array) const;
  Value read(const Array& array, size_t place);
  Value constant(const Constant& number);
  Value last() const { return roots_[0].value; }
  void end_root();

  const Shape* shape_;
  Device device_;
  FixedList<Root, most_roots> roots_;
  Ref<Storage> in_the_way_;                     // a lazy value that must be completed first
  FixedList<Taken, kernels::max_steps> taken_;  // each is kept alive by one before it, or else by the caller
  FixedList<const Array*, kernels::max_inputs> arrays_;
  Value values_of_arrays_[kernels::max_inputs];
  FixedList<kernels::Step, kernels::max_steps> steps_;
  StepSet needs_[kernels::max_steps];  // the steps on which each depends, itself included
  StepSet constants_ = 0;
  TakenSet temporaries_ = 0;
};

}  // namespace inlay::core
