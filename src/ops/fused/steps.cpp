#include "ops/fused/steps.h"

#include <algorithm>
#include <array>

#include "kernels/functors.h"

namespace inlay::core {
namespace {

using Value = Formula::Value;

Draft::Fate fate_of(Inputs inputs, DType result) {
  const auto needs_gradient = [](const Input& input) {
    return input.tensor != nullptr && edge(*input.tensor) != nullptr;
  };
  const bool is_recorded =
      thread_state.grad && is_differentiable(result) && std::ranges::any_of(inputs, needs_gradient);
  return is_recorded ? Draft::Fate::saved : Draft::Fate::passing;
}

// The storage of an input that the door need not complete, or null. See Note [Temporaries].
const Counted* if_spared(Input input, const Array& target) {
  Pending* pending = input.tensor != nullptr ? input.tensor->storage->pending() : nullptr;
  if (pending == nullptr || !pending->is_in_last_use()) return nullptr;
  const bool is_held_elsewhere = input.tensor->is_shared() || input.tensor->storage->is_shared();
  return !is_held_elsewhere && pending->can_run_while_writing(target) ? input.tensor->storage.get() : nullptr;
}

// An input, or a copy of it if writing the target could change an element before it is read.
class Protected {
 public:
  Protected(Input input, const Array& target) : input_(input) {
    const Impl* t = input.tensor;
    if (t != nullptr && t->may_overlap(target) && !t->is_same_as(target))
      copy_ = wrap(t->compact_copy(t->dtype, t->device()));
  }
  operator Input() const { return copy_.defined() ? Input(copy_) : input_; }

 private:
  Input input_;
  Tensor copy_;
};

}  // namespace

Tensor put_off_map(kernels::Op op, Inputs inputs, DType compute, DType result, const Shape& shape, Device device) {
  Draft draft(shape, device, inputs, fate_of(inputs, result));
  std::array<Value, kernels::max_arity> operands = {};
  size_t count = 0;
  for (const Input& input : inputs) operands[count++] = draft.value_of(input, compute);
  return wrap(draft.put_off(draft.formula().map(op, compute, result, {operands.data(), count})));
}

Tensor put_off_select(Input mask, Input where_set, Input where_clear, DType dtype, const Shape& shape, Device device) {
  const Inputs inputs = {mask, where_set, where_clear};
  Draft draft(shape, device, inputs, fate_of(inputs, dtype));
  Formula& formula = draft.formula();
  const Value choice = draft.value_of(mask);
  const Value if_clear = formula.cast(draft.value_of(where_clear, dtype), dtype);
  const Value if_set = formula.cast(draft.value_of(where_set, dtype), dtype);
  const kernels::Op select = kernels::op_of<kernels::op::Select>;
  return wrap(draft.put_off(formula.map(select, computed(dtype), dtype, std::array{choice, if_set, if_clear})));
}

Tensor put_off_cast(Input input, DType dtype) {
  const Impl& from = *input.tensor;
  Draft draft(from.shape(), from.device(), std::array{input});
  return wrap(draft.put_off(draft.formula().cast(draft.value_of(input), dtype)));
}

bool FusedWrite::can_run(const Array& target) const {
  const bool is_from_another_device =
      value.tensor != nullptr && value.tensor->device() != target.device() && !serves_any_device(*value.tensor);
  return target.numel() > 0 && !is_from_another_device &&
         suits_formulas(std::array{value}, target.dtype, target.device());
}

void FusedWrite::run(Write& write, Impl& target) const {
  const Protected safe_value(value, target);
  const Protected safe_mask(mask, target);
  const std::array spared = {if_spared(value, target), if_spared(mask, target)};
  const auto kernel = [&](const kernels::View& out) {
    const Input old = op ? Input(target) : Input();
    Draft draft(target.shape(), target.device(), std::array<Input, 3>{safe_value, safe_mask, old});
    Formula& formula = draft.formula();
    const Value where = mask.tensor != nullptr ? draft.value_of(safe_mask) : kernels::Program::no_mask;
    Value result = draft.value_of(safe_value, op ? compute : target.dtype);
    if (op) result = formula.map(*op, compute, target.dtype, std::array{draft.value_of(old), result});
    formula.run_into(out, target.device(), formula.cast(result, target.dtype), where);
  };
  write.run(kernel, spared);
}

}  // namespace inlay::core
