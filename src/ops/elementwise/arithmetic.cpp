// + - * / and their in-place forms.
#include "ops/elementwise/arithmetic.h"

#include <array>

#include "autograd/record.h"
#include "ops/declarations.h"
#include "ops/elementwise/absorbing.h"
#include "ops/elementwise/unsigned.h"
#include "ops/fused/steps.h"

namespace inlay::core {
namespace {

bool is_additive(Arithmetic kind) { return kind == Arithmetic::add || kind == Arithmetic::sub; }

DType checked_type(Arithmetic kind, Input x, Input y) {
  DType dtype = result_type({x, y});
  if (kind == Arithmetic::div) dtype = inexact_dtype(dtype);
  require_arithmetic({x, y}, dtype, kernels::facts_of(op_for(kind)).kinds);
  // Half types compute in float32, so a factor may be beyond their range. A term that is can only overflow.
  if (is_half(dtype) && is_additive(kind)) {
    if (x.number != nullptr) require_fit(*x.number, dtype);
    if (y.number != nullptr) require_fit(*y.number, dtype);
  }
  return dtype;
}

// The usual operands, which need no promotion and no check. On tiny tensors those would take a tenth of the time.
bool decides_dtype(Input x, Input other) {
  if (x.tensor == nullptr || (x.tensor->dtype != float32 && x.tensor->dtype != float64)) return false;
  return other.tensor != nullptr ? other.tensor->dtype == x.tensor->dtype : other.number->dtype() != complex128;
}

DType combined_type(Arithmetic kind, Input x, Input y) {
  if (decides_dtype(x, y)) return x.tensor->dtype;
  if (decides_dtype(y, x)) return y.tensor->dtype;
  return checked_type(kind, x, y);
}

// -g * x / y^2, in an order that does not square y.
Tensor divisor_gradient(const Tensor& g, const Operand& x, const Tensor& y) {
  const DType dtype = computed(result_type({g, x, y}));
  if (Backward::first_order() && !is_complex(dtype)) return map(op_of<op::DivisorGrad>, {g, x, y}, dtype, dtype);
  return -chain_inverse(chain(g, x / y.to(dtype)), y);
}

// Hands `record` the rule for x op y, which serves the in-place form too.
template <class RecordOrWrite, class Submit>
void record_rule(Arithmetic kind, Input x, Input y, RecordOrWrite& recorder, const Submit& record) {
  if (is_additive(kind)) {
    record([kind](Backward& b) {
      if (b.wants(0)) b.give(0, b.grad());
      if (b.wants(1)) b.give(1, kind == Arithmetic::add ? b.grad() : -b.grad());
    });
  } else if (kind == Arithmetic::mul) {
    record([x = recorder.save_operand(x, recorder.needs(1)),
            y = recorder.save_operand(y, recorder.needs(0))](Backward& b) {
      if (b.wants(0)) b.give(0, (b.has_history(1) ? chain : chain_constant)(b.grad(), y.get()));
      if (b.wants(1)) b.give(1, (b.has_history(0) ? chain : chain_constant)(b.grad(), x.get()));
    });
  } else {
    const SavedOperand divisor = recorder.save_operand(y);
    auto rule = [x = recorder.save_operand(x, recorder.needs(1)), divisor](Backward& b) {
      if (b.wants(0)) b.give(0, chain_inverse(b.grad(), divisor.get()));
      if (b.wants(1)) b.give(1, divisor_gradient(b.grad(), x.get(), divisor.tensor.get()));
    };
    if (recorder.needs(1)) {
      record(with_poles(std::move(rule), [divisor] { return divisor.tensor.get() == 0; }));
    } else {
      record(std::move(rule));
    }
  }
}

Tensor combine(Arithmetic kind, const Operand& a, const Operand& b) {
  const Input x(a);  // a lazy read happens here, and the left one first
  const Input y(b);
  const DType dtype = combined_type(kind, x, y);
  Tensor out = map(op_for(kind), {x, y}, dtype, dtype);
  if (Record record{out, {x, y}}) record_rule(kind, x, y, record, [&](auto rule) { record(std::move(rule)); });
  return out;
}

Tensor combine_in_place(Arithmetic kind, const Tensor& target, const Operand& other) {
  const Input x(target);
  Input y(other);
  const Array& self = *x.tensor;
  const DType compute = update_type(kind, x, y);
  if (!broadcasts_to(y.shape(), self.shape()))
    fail("the shape {} does not broadcast to the target's, {}", y.shape(), self.shape());
  require_device(y, self.device());
  const Scalar number = other.is_number() ? as_computed(other.number(), self.dtype) : 0;
  if (other.is_number()) y = number;

  Write write(target, {y});
  if (write.is_recorded()) record_rule(kind, x, y, write, [&](auto rule) { write.record(std::move(rule)); });
  if (const FusedWrite fused{.value = y, .op = op_for(kind), .compute = compute}; fused.saves_a_pass(self)) {
    fused.run(write, *x.tensor);
    return target;
  }
  Source source(y, self.device(), compute, Source::Cast::in_kernel);
  source.protect_unless_same_as(self);
  write.run([&](const kernels::View& out) {
    self.backend().elementwise().map(op_for(kind), compute, out, std::array{out, source.view()});
  });
  return target;
}

}  // namespace

Op op_for(Arithmetic kind) {
  static constexpr Op ops[] = {op_of<op::Add>, op_of<op::Sub>, op_of<op::Mul>, op_of<op::Div>};
  return ops[static_cast<int>(kind)];
}

DType update_type(Arithmetic kind, Input target, Input other) {
  const DType dtype = combined_type(kind, target, other);
  if (dtype_kind(dtype) > dtype_kind(target.tensor->dtype))
    fail<DTypeError>("the result is {}, which cannot be stored in {}; cast the target, or assign the result", dtype,
                     target.tensor->dtype);
  return computed(dtype);
}

void update(Arithmetic kind, const Tensor& target, Operand other) {
  const Caller caller = other.caller();
  switch (kind) {
    case Arithmetic::add: target.add_(std::move(other), caller); break;
    case Arithmetic::sub: target.sub_(std::move(other), caller); break;
    case Arithmetic::mul: target.mul_(std::move(other), caller); break;
    case Arithmetic::div: target.div_(std::move(other), caller); break;
  }
}

Tensor op_add(const Operand& a, const Operand& b) { return combine(Arithmetic::add, a, b); }
Tensor op_sub(const Operand& a, const Operand& b) { return combine(Arithmetic::sub, a, b); }
Tensor op_mul(const Operand& a, const Operand& b) { return combine(Arithmetic::mul, a, b); }
Tensor op_div(const Operand& a, const Operand& b) { return combine(Arithmetic::div, a, b); }

Tensor op_add_(const Tensor& a, const Operand& b) { return combine_in_place(Arithmetic::add, a, b); }
Tensor op_sub_(const Tensor& a, const Operand& b) { return combine_in_place(Arithmetic::sub, a, b); }
Tensor op_mul_(const Tensor& a, const Operand& b) { return combine_in_place(Arithmetic::mul, a, b); }
Tensor op_div_(const Tensor& a, const Operand& b) { return combine_in_place(Arithmetic::div, a, b); }

}  // namespace inlay::core
