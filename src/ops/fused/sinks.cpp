#include "ops/fused/sinks.h"

#include "autograd/views.h"
#include "lazy/formula.h"

namespace inlay::core {
namespace {

using kernels::Program;

template <class Kernel>
bool run_on(Impl& values, const Kernel& kernel) {
  Formula formula(values.shape(), values.device(), {values});
  return formula.takes_in_any() && formula.run(formula.value_of(values), Program::no_mask, kernel);
}

}  // namespace

bool sum_lazy(const kernels::View& out, Impl& values, double divisor) {
  return run_on(values, [&](const Program& program) { return values.backend().fused().sum(out, program, divisor); });
}

bool find_extreme_of_lazy(kernels::Extreme extreme, const kernels::View& out, Impl& values) {
  Lazy* lazy = values.storage->lazy();
  if (lazy != nullptr && thread_state.grad && edge(values) != nullptr) lazy->note_saved();
  return run_on(values,
                [&](const Program& program) { return values.backend().fused().find_extreme(extreme, out, program); });
}

bool sum_under_mask(const kernels::View& out, const DenseRead& read, bool takes_mean) {
  Impl& values = impl(read.values);
  Formula formula(values.shape(), values.device(), {values, read.mask});
  const auto kernel = [&](const Program& program) {
    return values.backend().fused().masked_sum(out, program, takes_mean);
  };
  const Formula::Value value = formula.value_of(values);
  return formula.run(value, formula.value_of(read.mask), kernel);
}

bool pack_lazy(const kernels::PackedMask& packed, Impl& mask) {
  return run_on(mask, [&](const Program& program) { return mask.backend().fused().pack(packed, program); });
}

bool select_lazy(const Array& compact, Impl& dense, kernels::PickedAxes axes, const kernels::PackedMask& packed) {
  if (compact.numel() == 0) return true;
  Formula formula(dense.shape(), dense.device(), {dense});
  if (!formula.takes_in_any()) return false;
  const Formula::Value value = formula.value_of(dense);
  const auto gather = [&](const Program& program) {
    return dense.backend().fused().gather(compact.view(), program, packed);
  };
  if (axes.count == dense.rank() && formula.run(value, Program::no_mask, gather)) return true;

  // Else the formula reads the picked cells of each of its arrays.
  Array cells[kernels::max_inputs];
  for (size_t k = 0; k < formula.arrays().size(); ++k) {
    const Array& whole = *formula.arrays()[k];
    if (whole.rank() == 0) continue;
    cells[k] = Array::allocate(compact.shape(), whole.dtype, whole.device());
    const kernels::View to = cells[k].view();
    whole.backend().packed().split(&to, nullptr, whole.view(whole.layout.expanded(dense.shape())), axes, packed);
    formula.arrays()[k] = &cells[k];
  }
  formula.store(compact.view(), value);
  return true;
}

}  // namespace inlay::core
