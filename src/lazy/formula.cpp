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
    if (t == nullptr) continue;
    if (serves_any_device(*t)) {
      t->storage->complete();
    } else {
      roots_.emplace_back(t, unfinished);
    }
  }
  take_in_roots(Goal::use);
}

Formula::Formula(const Array& lazy) : Formula(lazy.shape(), lazy.device()) {
  roots_.emplace_back(&lazy, unfinished);
  take_in_roots(Goal::completion);
}

bool Formula::are_the_same(const Array& a, const Array& b) {
  if (a.is_same_as(b)) return true;
  if (a.shape() != b.shape() || a.device() != b.device()) return false;
  Formula formula(a.shape(), a.device());
  formula.roots_.emplace_back(&a, unfinished);
  formula.roots_.emplace_back(&b, unfinished);
  return formula.take_in_roots(Goal::comparison) && formula.roots_[0].value == formula.roots_[1].value;
}

// It takes every lock or none, so no two threads can wait for each other.
bool Formula::take_in_roots(Goal goal) {
  const auto take_in_all = [&] {
    for (Root& root : roots_) {
      root.value = take_in_root(*root.array);
      if (root.value == unfinished) return false;
    }
    return true;
  };
  while (true) {
    if (take_in_all()) {
      Lazy* kept = first_to_keep(goal);
      if (kept == nullptr) return true;
      give_up(kept);
    }
    const Ref<Storage> in_the_way = std::move(in_the_way_);
    unlock();
    steps_.clear();
    arrays_.clear();
    constants_ = 0;
    if (!in_the_way) {
      sched_yield();  // another thread has one of the locks
    } else if (goal == Goal::comparison) {
      return false;
    } else {
      in_the_way->complete();
    }
  }
}

[[gnu::cold]] Formula::Value Formula::give_up(Lazy* in_the_way) {
  in_the_way_ = in_the_way->storage_;
  return unfinished;
}

bool Formula::has_room_for(size_t steps) const { return steps_.size() + steps + spare_steps <= kernels::max_steps; }

Formula::Value Formula::take_in_root(const Array& array) {
  Lazy* lazy = array.storage->lazy();
  if (lazy != nullptr && !lazy->lines_up(array, *shape_, device_)) return give_up(lazy);
  return take_in(array, nullptr);
}

// A root has no user.
Formula::Value Formula::take_in(const Array& array, Taken* user) {
  Lazy* lazy = array.storage->lazy();
  if (lazy == nullptr) return take_in_elements(array);
  assert(lazy->lines_up(array, *shape_, device_));

  Taken* taken = std::ranges::find(taken_, lazy, &Taken::lazy);
  if (taken == taken_.end()) {
    if (!has_room_for(1) || taken_.is_full()) return give_up(largest_taken());
    if (!lazy->lock_.try_lock()) return unfinished;
    if (!array.is_lazy()) {  // another thread has just completed it
      lazy->lock_.unlock();
      return unfinished;
    }
    if (taken_.empty()) ++thread_state.lazy_locks;
    taken_.emplace_back(lazy, unfinished);
    taken->parts = TakenSet{1} << (taken - taken_.begin());
    taken->value = take_in_step(*taken);
  }
  if (user == nullptr) {
    taken->is_root = true;
  } else {
    ++taken->references;
    user->parts |= taken->parts;
  }
  return taken->value;
}

Formula::Value Formula::take_in_elements(const Array& array) {
  const size_t place = place_of(array);
  const bool is_new = place == arrays_.size();
  const bool has_room = place + spare_arrays < kernels::max_inputs && has_room_for(1);
  return !is_new || has_room ? read(array, place) : give_up(largest_taken());
}

Formula::Value Formula::take_in_step(Taken& taken) {
  const Lazy& lazy = *taken.lazy;
  const Step& step = lazy.step_;
  Operands values = {};
  for (const Lazy::Operand& operand : lazy.operands_) {
    values[operand.place] = take_in(operand.array, &taken);
    if (values[operand.place] == unfinished) return unfinished;
  }
  if (!has_room_for(step.arity + 3)) return give_up(largest_taken());
  for (const Lazy::Number& number : lazy.numbers_) values[number.place] = constant(number.value);
  if (step.kind == Step::Kind::cast) return cast(values[0], step.dtype);
  if (kernels::facts_of(step.op).takes_mask)
    values = {values[0], cast(values[1], step.dtype), cast(values[2], step.dtype)};
  return add_computed(step, values);
}

// Of those whose steps are all in. In a + (b + (c + ...)) there may be none, and it is then the innermost so far.
Lazy* Formula::largest_taken() const {
  const auto size_of = [&](const Taken& taken) {
    return taken.value != unfinished ? std::popcount(needs_[taken.value]) : 0;
  };
  const Taken* largest = std::ranges::max_element(taken_, {}, size_of);
  return largest->value != unfinished ? largest->lazy : taken_.back().lazy;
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
  for (const Taken& taken : taken_) {
    const Lazy& lazy = *taken.lazy;
    if (taken.is_root && goal == Goal::completion) continue;
    // An op cannot tell whether its own input has a name, but a second use shows it.
    const bool is_wanted_again = taken.is_root ? lazy.uses_ > 0 || lazy.is_saved_ : other_holders(taken) > 0;
    if (is_wanted_again && (lazy.uses_ >= most_uses || !is_cheap(taken))) return taken.lazy;
  }
  return nullptr;
}

void Formula::unlock() noexcept {
  while (!taken_.empty()) unlock_last();
}

void Formula::unlock_last() noexcept {
  taken_.back().lazy->lock_.unlock();
  taken_.pop_back();
  if (taken_.empty()) --thread_state.lazy_locks;
}

void Formula::note_use() {
  for (const Taken& taken : taken_) ++taken.lazy->uses_;
}

void Formula::end_root() {
  while (taken_.size() > 1) unlock_last();
  Lazy& root = *taken_[0].lazy;
  root.stop_watching();
  root.end_elementwise();
}

void Formula::stop_watching(const Array& target) {
  temporaries_ = ~TakenSet{0};
  for (const Taken& taken : taken_) {
    const int handles = taken.is_root && taken.lazy->is_in_last_use_ ? 1 : 0;
    if (other_holders(taken) > handles) temporaries_ &= ~taken.parts;
  }
  if (!target.storage->has_readers()) return;

  const Locked locked(target.storage->lock());
  for (size_t k = 0; k < taken_.size(); ++k) {
    if (!is_temporary(k)) continue;
    for (Lazy::Operand& operand : taken_[k].lazy->operands_) {
      if (operand.array.is_same_as(target)) operand.leave();
    }
  }
}

void Formula::end_temporaries() {
  ReaderLocks locks;
  for (const Taken& taken : taken_) locks.add(taken.lazy->locks_);
  {
    const Locked locked(locks);
    for (size_t k = 0; k < taken_.size(); ++k) {
      if (is_temporary(k)) taken_[k].lazy->leave_all();
    }
  }
  // From the last, since one that ends lets go of its operands.
  while (!taken_.empty()) {
    const Taken& taken = taken_.back();
    if (taken.is_root) taken.lazy->is_in_last_use_ = false;
    if (is_temporary(taken_.size() - 1)) taken.lazy->end_elementwise();
    unlock_last();
  }
}

Formula::Value Formula::value_of(Input input, DType dtype) {
  if (input.number != nullptr) return constant(Constant::of(*input.number, dtype));
  if (serves_any_device(*input.tensor)) return constant(constant_of(*input.tensor, input.tensor->dtype));
  const Root* root = std::ranges::find(roots_, input.tensor, &Root::array);
  return root != roots_.end() ? root->value : read(*input.tensor, place_of(*input.tensor));
}

Formula::Value Formula::add_leaf(Step::Kind kind, DType dtype) {
  const auto value = static_cast<Value>(steps_.size());
  steps_.emplace_back(kind, dtype);
  needs_[value] = StepSet{1} << value;
  return value;
}

Formula::Value Formula::add_computed(const Step& step, const Operands& operands) {
  const auto value = static_cast<Value>(steps_.size());
  Step& added = steps_.emplace_back(step);
  needs_[value] = StepSet{1} << value;
  Value latest = 0;
  for (int k = 0; k < step.arity; ++k) {
    added.from[k] = operands[k];
    needs_[value] |= needs_[operands[k]];
    latest = std::max(latest, operands[k]);
  }
  // An equal step would come after its operands too, which seldom leaves any to look at.
  for (Value earlier = latest + 1; earlier < value; ++earlier) {
    if (steps_[earlier].from[0] != added.from[0] || steps_[earlier] != added) continue;
    steps_.pop_back();
    return earlier;
  }
  return value;
}

// Among the arrays; just past them if it is new.
size_t Formula::place_of(const Array& array) const {
  const auto is_it = [&](const Array* known) { return known->is_same_as(array); };
  return std::ranges::find_if(arrays_, is_it) - arrays_.begin();
}

Formula::Value Formula::read(const Array& array, size_t place) {
  assert(!array.is_lazy());
  if (place == arrays_.size()) {
    arrays_.emplace_back(&array);
    values_of_arrays_[place] = add_leaf(Step::Kind::input, array.dtype);
    steps_.back().input = place;
  }
  return values_of_arrays_[place];
}

Formula::Value Formula::constant(const Constant& number) {
  for (StepSet left = constants_; left != 0; left &= left - 1) {
    const Value value = std::countr_zero(left);
    const Step& known = steps_[value];
    const bool has_its_bits = std::memcmp(known.constant.data(), number.bytes, sizeof number.bytes) == 0;
    if (has_its_bits && known.dtype == number.dtype) return value;
  }
  const Value value = add_leaf(Step::Kind::constant, number.dtype);
  std::memcpy(steps_[value].constant.data(), number.bytes, sizeof number.bytes);
  constants_ |= needs_[value];
  return value;
}

Formula::Value Formula::cast(Value value, DType dtype) {
  if (steps_[value].dtype == dtype) return value;
  return add_computed({.kind = Step::Kind::cast, .dtype = dtype, .arity = 1}, {value});
}

Formula::Value Formula::map(kernels::Op op, DType compute, DType result, Value first, Value second) {
  const Step step = {.kind = Step::Kind::map, .dtype = result, .arity = 2, .compute = compute, .op = op};
  return add_computed(step, {first, second});
}

// The ops that made the lazy values, in the order of their steps.
[[gnu::noinline]] std::string Formula::description() const {
  std::vector<Taken> in_order(taken_.begin(), taken_.end());
  std::ranges::stable_sort(in_order, {}, &Taken::value);
  std::vector<std::string_view> names;
  for (const Taken& taken : in_order) {
    const Step& step = taken.lazy->step_;
    const bool only_copies = step.kind == Step::Kind::cast && steps_[taken.value].kind != Step::Kind::cast;
    if (!only_copies && taken.lazy->site_.op != nullptr) names.emplace_back(taken.lazy->site_.op);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

Formula::Run::Run(const Formula& formula, std::span<const int64_t> shape, Value value, Value mask)
    : program{.values = {nullptr, formula.steps_[value].dtype, static_cast<int>(shape.size()), shape.data(), strides},
              .inputs = {inputs.begin(), formula.arrays_.size()},
              .steps = {formula.steps_.begin(), formula.steps_.size()},
              .value = value,
              .mask = mask} {
  kernels::write_row_major_strides(strides, shape.data(), program.values.rank);
  for (const Array* array : formula.arrays_) inputs.emplace_back(array->view());
  if (thread_state.trace == nullptr) return;
  if (const std::string ops = formula.description(); !ops.empty())
    span.open(TraceEvent::Kind::fused, ops.c_str(), current_caller());
}

void Formula::store(const kernels::View& out, Value value, Value mask) {
  const Run run(*this, {out.shape, out.shape + out.rank}, value, mask);
  if (!backend_of(device_).fused().store(out, run.program)) run_unfused(out, run.program, device_);
  note_use();
}

}  // namespace inlay::core
