#include "ops/fused/sinks.h"

#include <array>

#include "autograd/views.h"

namespace inlay::core {
namespace {

// Calls use(formula, value) if the formula of `values` can be taken over.
template <class Use>
bool with_formula(Impl& values, Draft::Fate fate, const Use& use) {
  Draft draft(values.shape(), values.device(), std::array{Input(values)}, fate);
  if (!draft.takes_over_any()) return false;
  const Formula::Value value = draft.value_of(values);
  return use(draft.formula(), value);
}

// Has the formula read the picked cells of each of its arrays.
void gather_arrays(Formula& formula, const Shape& dense, const Shape& compact, kernels::PickedAxes axes,
                   const kernels::PackedMask& packed) {
  for (size_t k = 0; k < formula.arrays().size(); ++k) {
    const Array& whole = formula.arrays()[k];
    if (whole.rank() == 0) continue;
    Array cells = Array::allocate(compact, whole.dtype, whole.device());
    const kernels::View to = cells.view();
    whole.backend().packed().split(&to, nullptr, whole.view(whole.layout.expanded(dense)), axes, packed);
    formula.replace_array(k, std::move(cells));
  }
}

}  // namespace

bool sum_pending(const kernels::View& out, Impl& values, double divisor) {
  return with_formula(values, Draft::Fate::passing, [&](const Formula& formula, Formula::Value value) {
    return values.backend().fused().sum(out, BoundProgram(formula, values.shape(), value), divisor);
  });
}

bool find_extreme_of_pending(kernels::Extreme extreme, const kernels::View& out, Impl& values) {
  const bool may_be_saved = thread_state.grad && edge(values) != nullptr;
  const Draft::Fate fate = may_be_saved ? Draft::Fate::saved : Draft::Fate::passing;
  return with_formula(values, fate, [&](const Formula& formula, Formula::Value value) {
    return values.backend().fused().find_extreme(extreme, out, BoundProgram(formula, values.shape(), value));
  });
}

bool sum_under_mask(const kernels::View& out, const DenseRead& read, bool takes_mean) {
  Impl& values = impl(read.values);
  Draft draft(values.shape(), values.device(), std::array{Input(values), Input(read.mask)});
  const Formula::Value value = draft.value_of(values);
  const Formula::Value mask = draft.value_of(read.mask);
  return values.backend().fused().masked_sum(out, BoundProgram(draft.formula(), values.shape(), value, mask),
                                             takes_mean);
}

bool pack_pending(const kernels::PackedMask& packed, Impl& mask) {
  return with_formula(mask, Draft::Fate::passing, [&](const Formula& formula, Formula::Value value) {
    return mask.backend().fused().pack(packed, BoundProgram(formula, mask.shape(), value));
  });
}

bool select_pending(const Array& compact, Impl& dense, kernels::PickedAxes axes, const kernels::PackedMask& packed) {
  if (compact.numel() == 0) return true;
  return with_formula(dense, Draft::Fate::passing, [&](Formula& formula, Formula::Value value) {
    const bool picks_elements = axes.count == dense.rank();
    if (picks_elements &&
        dense.backend().fused().gather(compact.view(), BoundProgram(formula, dense.shape(), value), packed))
      return true;
    gather_arrays(formula, dense.shape(), compact.shape(), axes, packed);
    formula.run_into(compact.view(), dense.device(), value);
    return true;
  });
}

}  // namespace inlay::core
