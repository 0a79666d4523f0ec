#include "tensor/draft.h"

#include <algorithm>
#include <cassert>

namespace inlay::core {

Draft::Draft(const Shape& shape, Device device, std::span<const Input> inputs, Fate fate)
    : shape_(shape), device_(device) {
  assert(inputs.size() <= most_inputs);
  choose(inputs, fate);
  make_room(inputs);
  for (const Input& input : inputs) {
    if (is_pending(input) && taken_for(input) == nullptr) input.tensor->storage->complete();
  }
  // In one order for all threads, so that none waits for another in a circle.
  std::ranges::sort(taken_, {}, [](const Pending* taken) { return taken != nullptr ? taken->birth_ : UINT64_MAX; });
  for (size_t k = 0; k < taken_count_; ++k) locks_[k] = std::unique_lock(taken_[k]->mutex_);
}

void Draft::choose(std::span<const Input> inputs, Fate fate) {
  for (const Input& input : inputs) {
    Pending* pending = input.tensor != nullptr ? input.tensor->storage->pending() : nullptr;
    if (pending == nullptr || std::ranges::count(taken_, pending) > 0) continue;
    // The steps of an input that is broadcast would be repeated, and a view has them in another order.
    const auto lines_up = [&](const Input& other) {
      const bool shows_it = other.tensor != nullptr && other.tensor->storage.get() == &pending->storage_;
      return !shows_it || pending->is_all_of(*other.tensor);
    };
    const bool fits =
        pending->shape_ == shape_ && input.tensor->device() == device_ && std::ranges::all_of(inputs, lines_up);
    const bool will_be_kept = fate == Fate::saved && !pending->is_cheap();
    if (fits && !will_be_kept && pending->grant_use()) taken_[taken_count_++] = pending;
  }
}

// Gives up the longest formulas until the rest are within the limits.
void Draft::make_room(std::span<const Input> inputs) {
  constexpr size_t steps_of_the_op = 2 * most_inputs + 2;  // each input and its cast, and the op and its cast
  std::sort(taken_, taken_ + taken_count_, [](Pending* a, Pending* b) { return a->step_count_ < b->step_count_; });
  while (taken_count_ > 0) {
    size_t steps = steps_of_the_op;
    size_t arrays = 0;
    for (const Pending* pending : std::span(taken_, taken_count_)) {
      steps += pending->step_count_;
      arrays += pending->array_count_;
    }
    for (const Input& input : inputs) {
      if (input.tensor != nullptr && taken_for(input) == nullptr) ++arrays;
    }
    if (steps <= kernels::max_steps && arrays <= kernels::max_inputs) return;
    taken_[--taken_count_] = nullptr;
  }
}

Pending* Draft::taken_for(Input input) const {
  Pending* pending = input.tensor != nullptr ? input.tensor->storage->pending() : nullptr;
  return pending != nullptr && std::ranges::count(taken_, pending) > 0 ? pending : nullptr;
}

Draft::Value Draft::value_of(Input input, DType dtype) {
  if (const Pending* pending = taken_for(input)) return formula_.include(*pending->formula_, pending->value_);
  const Source source(input, device_, dtype, Source::Cast::in_kernel);
  return source.view().immediate ? formula_.constant(source.view()) : formula_.read(source.array());
}

bool suits_formulas(std::span<const Input> inputs, DType result, Device device) {
  const auto suits = [](const Input& input) {
    return input.tensor == nullptr || !is_storage_only(input.tensor->dtype);
  };
  return !is_meta(device) && !is_storage_only(result) && std::ranges::all_of(inputs, suits);
}

}  // namespace inlay::core
