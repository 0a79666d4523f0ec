#include "lazy/formula.h"

#include <sched.h>

#include <algorithm>
#include <bit>
#include <cassert>
#include <cstring>

#include "kernels/functors.h"
#include "lazy/unfused.h"
#include "tensor/backends.h"

namespace inlay::core {

using kernels::Step;

namespace {

// What is left free for the op's own: each of three inputs and its cast, and an op and its cast.
constexpr size_t spare_steps = 8;
constexpr size_t spare_arrays = 1;

constexpr Formula::Value unfinished = -1;

}  // namespace

Formula::Formula(const Shape& shape, Device device, Inputs inputs) : Formula(shape, device) {
  for (const Input& input : inputs) {
    const Impl* t = input.tensor;
    if (t != nullptr && serves_any_device(*t)) t->storage->complete();
    if (t != nullptr && !serves_any_device(*t)) roots_[root_count_++] = {t, unfinished};
  }
  take_in_roots(Goal::use);
}

Formula::Formula(const Array& lazy) : Formula(lazy.shape(), lazy.device()) {
  roots_[root_count_++] = {&lazy, unfinished};
  take_in_roots(Goal::completion);
}

bool Formula::are_the_same(const Array& a, const Array& b) {
  if (a.is_same_as(b)) return true;
  if (a.shape() != b.shape() || a.device() != b.device()) return false;
  Formula formula(a.shape(), a.device());
  formula.roots_[0] = {&a, unfinished};
  formula.roots_[1] = {&b, unfinished};
  formula.root_count_ = 2;
  return formula.take_in_roots(Goal::comparison) && formula.roots_[0].value == formula.roots_[1].value;
}

// It takes every lock or none, so no two threads can wait for each other.
bool Formula::take_in_roots(Goal goal) {
  while (true) {
    step_count_ = array_count_ = 0;
    const auto take_in_root = [&](Root& root) {
      root.value = take_in(*root.array, true).value_or(unfinished);
      return root.value != unfinished;
    };
    if (std::ranges::all_of(std::span(roots_, root_count_), take_in_root)) {
      Lazy* kept = first_to_keep(goal);
      if (kept == nullptr) return true;
      in_the_way_ = kept->storage_;
    }
    const Ref<Storage> in_the_way = std::move(in_the_way_);
    unlock();
    if (!in_the_way) {
      sched_yield();  // another thread has one of the locks
    } else if (goal == Goal::comparison) {
      return false;
    } else {
      in_the_way->complete();
    }
  }
}

std::optional<Formula::Value> Formula::take_in(const Array& array, bool is_root) {
  const auto give_up = [&](Lazy* lazy) -> std::optional<Value> {
    in_the_way_ = lazy->storage_;
    return std::nullopt;
  };
  const bool is_full = step_count_ + spare_steps >= kernels::max_steps || taken_count_ == std::size(taken_);
  Lazy* lazy = array.storage->lazy();
  if (lazy == nullptr) {
    const auto is_it = [&](const Array* known) { return known->is_same_as(array); };
    const bool has_room = array_count_ + spare_arrays < kernels::max_inputs || std::ranges::any_of(arrays(), is_it);
    return !is_full && has_room ? read(array) : give_up(largest_taken());
  }
  if (!lazy->is_all_of(array) || array.shape() != *shape_ || lazy->device_ != device_) return give_up(lazy);

  Taken* taken = std::ranges::find(taken_, taken_ + taken_count_, lazy, &Taken::lazy);
  if (taken == taken_ + taken_count_) {
    if (is_full) return give_up(largest_taken());
    if (!lazy->lock_.try_lock()) return std::nullopt;
    if (!array.is_lazy()) {  // another thread has just completed it
      lazy->lock_.unlock();
      return std::nullopt;
    }
    if (taken_count_++ == 0) ++thread_state.lazy_locks;
    *taken = {lazy, unfinished, 0, false, false};
    const std::optional<Value> value = take_in_operands(*lazy);
    if (!value) return std::nullopt;
    taken->value = *value;
  }
  if (is_root) {
    taken->is_root = true;
  } else {
    ++taken->references;
  }
  return taken->value;
}

std::optional<Formula::Value> Formula::take_in_operands(Lazy& lazy) {
  const Step& step = lazy.step_;
  std::array<Value, kernels::max_arity> values = {};
  for (int k = 0; k < step.arity; ++k) {
    const std::optional<Value> value = lazy.operands_[k] ? take_in(lazy.operands_[k].array, false) : 0;
    if (!value) return std::nullopt;
    values[k] = *value;
  }
  if (step_count_ + spare_steps + step.arity + 3 > kernels::max_steps) {
    in_the_way_ = largest_taken()->storage_;
    return std::nullopt;
  }
  for (int k = 0; k < step.arity; ++k) {
    if (!lazy.operands_[k]) values[k] = constant(lazy.numbers_[k]);
  }
  if (step.kind == Step::Kind::cast) return cast(values[0], step.dtype);
  if (kernels::facts_of(step.op).takes_mask)
    values = {values[0], cast(values[1], step.dtype), cast(values[2], step.dtype)};
  return map(step.op, step.compute, step.dtype, {values.data(), step.arity});
}

// Of those whose steps are all in. In a + (b + (c + ...)) there may be none, and it is then the innermost so far.
Lazy* Formula::largest_taken() const {
  const auto size_of = [&](const Taken& taken) {
    return taken.value != unfinished ? std::popcount(needs_[taken.value]) : 0;
  };
  const Taken* largest = std::ranges::max_element(taken_, taken_ + taken_count_, {}, size_of);
  return largest->value != unfinished ? largest->lazy : taken_[taken_count_ - 1].lazy;
}

// The holders that are outside this formula.
int Formula::other_holders(const Taken& taken) const {
  return taken.lazy->storage_->holders() - taken.references - taken.lazy->barriers_;
}

// Whether computing it again takes no longer than writing it and reading it back.
bool Formula::is_cheap(const Taken& taken) const {
  constexpr int most_steps = 8;
  int steps = 0;
  int64_t bytes_read = 0;
  for (StepSet left = needs_[taken.value]; left != 0; left &= left - 1) {
    const Step& step = steps_[std::countr_zero(left)];
    if (step.kind == Step::Kind::map && kernels::facts_of(step.op).is_costly) return false;
    if (step.is_computed()) ++steps;
    if (step.kind != Step::Kind::input) continue;
    const Array& array = *arrays_[step.input];
    const Interval span = array.bytes();
    bytes_read += std::min(span.end - span.begin, array.numel() * element_size(array.dtype));
  }
  // Keeping it costs a write and two reads.
  return steps <= most_steps && bytes_read <= 3 * taken.lazy->storage_->bytes();
}

// The outermost value that will be wanted again, and that is too costly to compute each time.
Lazy* Formula::first_to_keep(Goal goal) const {
  constexpr int most_uses = 4;
  if (goal == Goal::comparison) return nullptr;
  for (const Taken& taken : std::span(taken_, taken_count_)) {
    const Lazy& lazy = *taken.lazy;
    if (taken.is_root && goal == Goal::completion) continue;
    // An op cannot tell whether its own input has a name, but a second use shows it.
    const bool is_wanted_again = taken.is_root ? lazy.uses_ > 0 || lazy.is_saved_ : other_holders(taken) > 0;
    if (is_wanted_again && (lazy.uses_ >= most_uses || !is_cheap(taken))) return taken.lazy;
  }
  return nullptr;
}

void Formula::unlock() noexcept {
  if (taken_count_ > 0) --thread_state.lazy_locks;
  // Each is kept alive by one before it, or else by the caller.
  for (; taken_count_ > 0; --taken_count_) taken_[taken_count_ - 1].lazy->lock_.unlock();
}

void Formula::note_use() {
  for (const Taken& taken : std::span(taken_, taken_count_)) ++taken.lazy->uses_;
}

void Formula::end_root() {
  Lazy& root = *taken_[0].lazy;
  for (; taken_count_ > 1; --taken_count_) taken_[taken_count_ - 1].lazy->lock_.unlock();
  root.end_elementwise();
}

void Formula::stop_watching(const Array& target) {
  StepSet wanted_again = 0;
  for (const Taken& taken : std::span(taken_, taken_count_)) {
    const int handles = taken.is_root && taken.lazy->is_in_last_use_ ? 1 : 0;
    if (other_holders(taken) > handles) wanted_again |= needs_[taken.value];
  }
  for (Taken& taken : std::span(taken_, taken_count_)) {
    taken.is_temporary = (wanted_again >> taken.value & 1) == 0;
    if (!taken.is_temporary) continue;
    for (Lazy::Operand& operand : taken.lazy->operands_) {
      if (operand && operand.array.is_same_as(target)) operand.unwatch();
    }
  }
}

// From the inside out, since one that ends lets go of its operands.
void Formula::end_temporaries() {
  std::sort(taken_, taken_ + taken_count_,
            [](const Taken& a, const Taken& b) { return a.lazy->depth_ > b.lazy->depth_; });
  if (taken_count_ > 0) --thread_state.lazy_locks;
  for (; taken_count_ > 0; --taken_count_) {
    const Taken& taken = taken_[taken_count_ - 1];
    if (taken.is_temporary) taken.lazy->end_elementwise();
    taken.lazy->lock_.unlock();
  }
}

Formula::Value Formula::value_of(Input input, DType dtype) {
  if (input.number != nullptr) return constant(Constant::of(*input.number, dtype));
  if (serves_any_device(*input.tensor)) return constant(constant_of(*input.tensor, input.tensor->dtype));
  const Root* root = std::ranges::find(roots_, roots_ + root_count_, input.tensor, &Root::array);
  return root != roots_ + root_count_ ? root->value : read(*input.tensor);
}

Formula::Value Formula::add(const Step& step) {
  const auto is_it = [&](const Step& known) {
    return known.from[0] == step.from[0] && known.from[1] == step.from[1] && known == step;
  };
  const Step* same = std::ranges::find_if(steps_, steps_ + step_count_, is_it);
  if (same != steps_ + step_count_) return static_cast<Value>(same - steps_);
  assert(step_count_ < kernels::max_steps);
  std::construct_at(steps_ + step_count_, step);
  needs_[step_count_] = StepSet{1} << step_count_;
  for (const uint8_t operand : step.operands()) needs_[step_count_] |= needs_[operand];
  return static_cast<Value>(step_count_++);
}

Formula::Value Formula::read(const Array& array) {
  assert(!array.is_lazy());
  const auto is_it = [&](const Array* known) { return known->is_same_as(array); };
  const auto index = static_cast<uint8_t>(std::ranges::find_if(arrays(), is_it) - arrays().begin());
  if (index == array_count_) arrays_[array_count_++] = &array;
  return add({.kind = Step::Kind::input, .dtype = array.dtype, .input = index});
}

Formula::Value Formula::constant(const Constant& number) {
  Step step = {.kind = Step::Kind::constant, .dtype = number.dtype};
  std::memcpy(step.constant.data(), number.bytes, element_size(number.dtype));
  return add(step);
}

Formula::Value Formula::cast(Value value, DType dtype) {
  if (steps_[value].dtype == dtype) return value;
  return add({.kind = Step::Kind::cast, .dtype = dtype, .arity = 1, .from = {static_cast<uint8_t>(value)}});
}

Formula::Value Formula::map(kernels::Op op, DType compute, DType result, std::span<const Value> operands) {
  Step step = {.kind = Step::Kind::map, .dtype = result, .compute = compute, .op = op};
  for (const Value operand : operands) step.from[step.arity++] = operand;
  return add(step);
}

// The ops that made the lazy values, in the order of their steps.
std::string Formula::description() const {
  std::vector<Taken> in_order(taken_, taken_ + taken_count_);
  std::ranges::stable_sort(in_order, {}, &Taken::value);
  std::vector<std::string_view> names;
  for (const Taken& taken : in_order) {
    const Step& step = taken.lazy->step_;
    const bool only_copies = step.kind == Step::Kind::cast && steps_[taken.value].kind != Step::Kind::cast;
    if (!only_copies && taken.lazy->site_.op != nullptr) names.emplace_back(taken.lazy->site_.op);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

Formula::Run::Run(const Formula& formula, const Shape& shape, Value value, Value mask)
    : layout(Layout::row_major(shape)) {
  for (size_t k = 0; k < formula.array_count_; ++k) inputs[k] = formula.arrays_[k]->view();
  program = {
      .values = {nullptr, formula.steps_[value].dtype, layout.rank(), layout.shape.begin(), layout.strides.begin()},
      .inputs = {inputs, formula.array_count_},
      .steps = {formula.steps_, formula.step_count_},
      .value = value,
      .mask = mask};
  if (thread_state.trace == nullptr) return;
  if (const std::string ops = formula.description(); !ops.empty())
    span.open(TraceEvent::Kind::fused, ops.c_str(), current_caller());
}

void Formula::store(const kernels::View& out, Value value, Value mask) {
  const Shape shape(out.shape, out.shape + out.rank);
  const Run run(*this, shape, value, mask);
  if (!backend_of(device_).fused().store(out, run.program)) run_unfused(out, run.program, device_);
  note_use();
}

}  // namespace inlay::core
