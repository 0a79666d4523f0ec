#include "ops/elementwise/map.h"

#include <array>
#include <optional>

#include "inlay/creation.h"
#include "ops/elementwise/unsigned.h"
#include "ops/fused/steps.h"

namespace inlay::core {
namespace {

using Views = std::array<kernels::View, kernels::max_arity>;

[[gnu::always_inline]] inline Tensor run(Op op, DType compute, const Shape& shape, DType result, Device device,
                                         std::span<const kernels::View> in) {
  Tensor out = allocate(shape, result, device);
  const Impl& made = impl(out);
  made.backend().elementwise().map(op, compute, made.view(), in);
  return out;
}

// One of the tensors, if they all have one shape and one device.
const Impl* typical_tensor(Inputs inputs) {
  const Impl* found = nullptr;
  for (const Input& input : inputs) {
    const Impl* t = input.tensor;
    if (t == nullptr) continue;
    if (found != nullptr && (t->device() != found->device() || t->shape() != found->shape())) return nullptr;
    found = t;
  }
  return found;
}

[[gnu::noinline]] Tensor map_now(Op op, Inputs inputs, DType compute, DType result, const Shape& shape, Device device) {
  std::optional<Source> sources[kernels::max_arity];
  Views views;
  size_t count = 0;
  for (const Input& input : inputs) {
    views[count] = sources[count].emplace(input, device, compute, Source::Cast::in_kernel).view();
    ++count;
  }
  return run(op, compute, shape, result, device, {views.data(), count});
}

[[gnu::noinline]] Tensor map_broadcast(Op op, Inputs inputs, DType compute, DType result) {
  const Device device = common_device(inputs);
  Shape shape = inputs.begin()->shape();
  for (const Input& input : std::span(inputs).subspan(1)) {
    if (!input.shape().empty()) shape = broadcast_shapes(shape, input.shape());
  }
  if (should_be_lazy(shape, result, device, inputs)) return lazy_map(op, inputs, compute, result, shape, device);
  return map_now(op, inputs, compute, result, shape, device);
}

}  // namespace

Tensor map(Op op, Inputs inputs, DType dtype, DType result) {
  if (is_wide_unsigned(dtype)) [[unlikely]]
    return map_unsigned(op, inputs, dtype, result);
  const DType compute = computed(dtype);
  const Impl* typical = typical_tensor(inputs);
  if (typical == nullptr) return map_broadcast(op, inputs, compute, result);
  const Shape& shape = typical->shape();
  const Device device = typical->device();
  if (may_be_lazy(typical->numel()) && suits_formulas(inputs, result, device))
    return lazy_map(op, inputs, compute, result, shape, device);

  const Impl* first = inputs.begin()->tensor;
  const Impl* last = std::prev(inputs.end())->tensor;
  const bool has_only_tensors = inputs.size() <= 2 && first != nullptr && last != nullptr;
  if (!has_only_tensors) return map_now(op, inputs, compute, result, shape, device);
  const std::array views = {first->view(), last->view()};
  return run(op, compute, shape, result, device, {views.data(), inputs.size()});
}

Tensor map(Op op, Inputs inputs, Dtypes dtypes) {
  DType dtype = result_type(inputs);
  if (dtypes == Dtypes::inexact) dtype = inexact_dtype(dtype);
  if (dtypes == Dtypes::rounding && !is_floating_point(dtype)) {
    require_arithmetic(inputs, dtype, kernels::integers);
    return handle_of(*inputs.begin()->tensor).clone();
  }
  require_arithmetic(inputs, dtype, kernels::facts_of(op).kinds);
  return map(op, inputs, dtype, dtype);
}

Tensor cast(Input x, DType dtype) {
  const Impl& from = *x.tensor;
  if (should_be_lazy(from.shape(), dtype, from.device(), {x})) return lazy_cast(x, dtype);
  return wrap(from.copy(dtype, from.device()));
}

Tensor as_tensor(const Operand& x, DType dtype) {
  return x.is_number() ? full({}, x.number(), {computed(dtype)}) : x.tensor().to(dtype);
}

}  // namespace inlay::core
