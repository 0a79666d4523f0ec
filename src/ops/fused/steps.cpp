#include "ops/fused/steps.h"

#include "lazy/formula.h"

namespace inlay::core {
namespace {

using kernels::Step;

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

Tensor lazy_map(kernels::Op op, Inputs inputs, DType compute, DType result, const Shape& shape, Device device) {
  const auto arity = static_cast<uint8_t>(inputs.size());
  const Step step = {.kind = Step::Kind::map, .dtype = result, .arity = arity, .compute = compute, .op = op};
  return Lazy::elementwise(step, inputs, shape, device);
}

Tensor lazy_cast(Input input, DType dtype) {
  const Step step = {.kind = Step::Kind::cast, .dtype = dtype, .arity = 1};
  return Lazy::elementwise(step, {&input, 1}, input.shape(), input.tensor->device());
}

bool FusedWrite::can_run(const Array& target) const {
  const bool is_from_another_device =
      value.tensor != nullptr && value.tensor->device() != target.device() && !serves_any_device(*value.tensor);
  return target.numel() > 0 && !is_from_another_device && suits_formulas({value}, target.dtype, target.device());
}

void FusedWrite::run(Write& write, Impl& target) const {
  target.storage->complete();
  const Protected safe_value(value, target);
  const Protected safe_mask(mask, target);
  std::optional<Formula> formula(std::in_place, target.shape(), target.device(), Inputs{safe_value, safe_mask});
  formula->stop_watching(target);
  if (target.storage->has_readers() || target.storage->is_exposed()) {
    formula.reset();
    target.prepare_write();
    formula.emplace(target.shape(), target.device(), Inputs{safe_value, safe_mask});
    formula->stop_watching(target);
  }
  const Formula::Value where = mask.tensor != nullptr ? formula->value_of(safe_mask) : kernels::Program::no_mask;
  Formula::Value result = formula->value_of(safe_value, op ? compute : target.dtype);
  if (op) result = formula->map(*op, compute, target.dtype, formula->value_of(target), result);
  result = formula->cast(result, target.dtype);
  write.run_past_barrier([&](const kernels::View& out) {
    formula->store(out, result, where);
    formula->end_temporaries();
  });
}

}  // namespace inlay::core
