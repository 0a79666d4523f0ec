// + - * / and their in-place forms.
#include "ops/elementwise/arithmetic.h"

#include <array>

#include "autograd/record.h"
#include "ops/elementwise/absorbing.h"
#include "ops/fused/steps.h"
#include "ops/fused/temporaries.h"
#include "ops/fused/under_mask.h"

namespace inlay {
namespace core {
namespace {

struct Operation {
  const char* name;
  const char* in_place_name;
  Op op;
  unsigned kinds;
};

const Operation& operation(Arithmetic kind) {
  static constexpr Operation table[] = {{"add", "add_", op_of<op::Add>, op::Add::kinds},
                                        {"sub", "sub_", op_of<op::Sub>, op::Sub::kinds},
                                        {"mul", "mul_", op_of<op::Mul>, op::Mul::kinds},
                                        {"div", "div_", op_of<op::Div>, op::Div::kinds}};
  return table[static_cast<int>(kind)];
}

bool is_additive(Arithmetic kind) { return kind == Arithmetic::add || kind == Arithmetic::sub; }

DType checked_type(Arithmetic kind, Input x, Input y) {
  DType dtype = result_type({x, y});
  if (kind == Arithmetic::div) dtype = inexact_dtype(dtype);
  require_arithmetic({x, y}, dtype, operation(kind).kinds);
  // Half types compute in float32, so a factor may be beyond their range. A term that is can only overflow.
  if (is_half(dtype) && is_additive(kind)) {
    if (x.number != nullptr) require_fit(*x.number, dtype);
    if (y.number != nullptr) require_fit(*y.number, dtype);
  }
  return dtype;
}

// The usual operands, which need no promotion and no check. On tiny tensors those would take a tenth of the time.
bool are_plain_floats(Input x, Input y) {
  if (x.tensor == nullptr || y.tensor == nullptr || x.tensor->dtype != y.tensor->dtype) return false;
  return x.tensor->dtype == float32 || x.tensor->dtype == float64;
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

Tensor combine_tensors(Arithmetic kind, Input x, Input y) {
  const DType dtype = are_plain_floats(x, y) ? x.tensor->dtype : checked_type(kind, x, y);
  Tensor out = map(op_for(kind), {x, y}, dtype, dtype);
  if (Record record{out, {x, y}}) record_rule(kind, x, y, record, [&](auto rule) { record(std::move(rule)); });
  return out;
}

Tensor combine(Arithmetic kind, Operand& a, Operand& b) {
  const Scope scope(operation(kind).name, a.caller());
  const Temporary temporaries[] = {Temporary(a), Temporary(b)};
  return elementwise(a, b, [kind](const Operand& x, const Operand& y) {
    const Input first(x);  // a lazy read happens here, and the left one first
    return combine_tensors(kind, first, y);
  });
}

}  // namespace

Op op_for(Arithmetic kind) { return operation(kind).op; }

DType update_type(Arithmetic kind, Input target, Input other) {
  const DType dtype = checked_type(kind, target, other);
  if (dtype_kind(dtype) > dtype_kind(target.tensor->dtype))
    fail("the result is {}, which cannot be stored in {}; cast the target, or assign the result", dtype,
         target.tensor->dtype);
  return computed(dtype);
}

void update(Arithmetic kind, const Tensor& target, const Operand& other) {
  const Scope scope(operation(kind).in_place_name, other.caller());
  const Input x(target);
  const Input y(other);
  const Array& self = *x.tensor;
  const DType compute = update_type(kind, x, y);
  if (!broadcasts_to(y.shape(), self.shape()))
    fail("the shape {} does not broadcast to the target's, {}", y.shape(), self.shape());
  require_device(y, self.device());

  Write write(target, {y});
  if (write.is_recorded()) record_rule(kind, x, y, write, [&](auto rule) { write.record(std::move(rule)); });
  if (const FusedWrite fused{.value = y, .op = op_for(kind), .compute = compute}; fused.saves_a_pass(self)) {
    fused.run(write, *x.tensor);
    return;
  }
  Source source(y, self.device(), compute, Source::Cast::in_kernel);
  source.protect_unless_same_as(self);
  write.run([&](const kernels::View& out) {
    self.backend().elementwise().map(op_for(kind), compute, out, std::array{out, source.view()});
  });
}

void update_by_temporary(Arithmetic kind, const Tensor& target, Operand& other) {
  const Temporary temporary(other);
  note_last_use(other.tensor());
  update(kind, target, other);
}

}  // namespace core

using core::Arithmetic;

#pragma GCC visibility push(default)  // g++ does not give a hidden friend its class's visibility
Tensor operator+(Operand a, Operand b) { return core::combine(Arithmetic::add, a, b); }
Tensor operator-(Operand a, Operand b) { return core::combine(Arithmetic::sub, a, b); }
Tensor operator*(Operand a, Operand b) { return core::combine(Arithmetic::mul, a, b); }
Tensor operator/(Operand a, Operand b) { return core::combine(Arithmetic::div, a, b); }
#pragma GCC visibility pop

Tensor Tensor::add_(const Operand& other) const {
  update(Arithmetic::add, *this, other);
  return *this;
}

Tensor Tensor::sub_(const Operand& other) const {
  update(Arithmetic::sub, *this, other);
  return *this;
}

Tensor Tensor::mul_(const Operand& other) const {
  update(Arithmetic::mul, *this, other);
  return *this;
}

Tensor Tensor::div_(const Operand& other) const {
  update(Arithmetic::div, *this, other);
  return *this;
}

Tensor& Tensor::operator+=(Operand value) & {
  update_by_temporary(Arithmetic::add, *this, value);
  return *this;
}

Tensor& Tensor::operator-=(Operand value) & {
  update_by_temporary(Arithmetic::sub, *this, value);
  return *this;
}

Tensor& Tensor::operator*=(Operand value) & {
  update_by_temporary(Arithmetic::mul, *this, value);
  return *this;
}

Tensor& Tensor::operator/=(Operand value) & {
  update_by_temporary(Arithmetic::div, *this, value);
  return *this;
}

const Tensor& Tensor::operator+=(Operand value) const& {
  update_by_temporary(Arithmetic::add, *this, value);
  return *this;
}

const Tensor& Tensor::operator-=(Operand value) const& {
  update_by_temporary(Arithmetic::sub, *this, value);
  return *this;
}

const Tensor& Tensor::operator*=(Operand value) const& {
  update_by_temporary(Arithmetic::mul, *this, value);
  return *this;
}

const Tensor& Tensor::operator/=(Operand value) const& {
  update_by_temporary(Arithmetic::div, *this, value);
  return *this;
}

}  // namespace inlay
