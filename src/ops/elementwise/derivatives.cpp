#include "ops/elementwise/derivatives.h"

#include <array>

#include "lazy/threshold.h"

namespace inlay::core {

bool can_use_functor(const Backward& b) { return Backward::first_order() && !is_complex(b.grad().dtype()); }

Tensor gradient_by_functor(Op functor, const Backward& b, const Tensor& kept) {
  const Impl& g = impl(b.grad());
  if (may_be_lazy(g.numel())) return map(functor, {b.grad(), kept}, g.dtype, g.dtype);
  Tensor out = b.room_for_grad();
  g.backend().elementwise().map(functor, computed(g.dtype), view_of(out), std::array{g.view(), view_of(kept)});
  return out;
}

Tensor Unary::operator()(const Tensor& x) const {
  Tensor out = value(x);
  Record record{out, {x}};
  if (!record) return out;
  const bool has_result = keeps == Keeps::result && !is_half(out.dtype());
  const Saved saved = record.save_if(keeps != Keeps::nothing, has_result ? out : x);
  const auto from_input = [this](const Tensor& input) {
    return keeps == Keeps::result ? (*this)(widened(input)) : widened(input);
  };
  const auto rule = [this, saved, has_result, from_input](Backward& b) {
    if (keeps == Keeps::nothing) {
      b.give(0, gradient(b.grad(), {}));
    } else if (gradient_functor && can_use_functor(b)) {
      b.give(0, gradient_by_functor(*gradient_functor, b, saved.get()));
    } else {
      b.give(0, gradient(b.grad(), has_result ? b.result(saved) : from_input(saved.get())));
    }
  };
  if (poles == nullptr) {
    record(rule);
  } else {
    record(with_poles(rule, [this, saved, has_result, from_input] {
      return poles(has_result ? saved.get() : from_input(saved.get()));
    }));
  }
  return out;
}

Tensor with_rules(Tensor out, const Operand& a, const Operand& b, BinaryRule for_first, BinaryRule for_second,
                  Origin origin) {
  Record record{out, {a, b}};
  if (!record) return out;
  const SavedOperand first = record.save_operand(a);
  const SavedOperand second = record.save_operand(b);
  const auto rule = [=](Backward& back) {
    const DType dtype = computed(back.grad().dtype());
    const Tensor x = as_tensor(first.get(), dtype);
    const Tensor y = as_tensor(second.get(), dtype);
    if (back.wants(0)) back.give(0, for_first(back.grad(), x, y));
    if (back.wants(1)) back.give(1, for_second(back.grad(), x, y));
  };
  const auto at_origin = [=] {
    return (as_tensor(first.get(), float64) == 0) & (as_tensor(second.get(), float64) == 0);
  };
  switch (origin) {
    case Origin::regular: record(rule); break;
    case Origin::cusp: record(with_cusps(rule, at_origin)); break;
    case Origin::pole: record(with_poles(rule, at_origin)); break;
  }
  return out;
}

}  // namespace inlay::core
