#include "ops/elementwise/map.h"

#include <array>
#include <optional>

#include "inlay/creation.h"

namespace inlay::core {
namespace {

using Views = std::array<kernels::View, kernels::max_arity>;

Tensor run(Op op, DType compute, const Shape& shape, DType result, Device device, std::span<const kernels::View> in) {
  Tensor out = allocate(shape, result, device);
  const Impl& made = impl(out);
  made.backend().elementwise().map(op, compute, made.view(), in);
  return out;
}

// For numbers, and for tensors that differ in shape or device.
[[gnu::noinline]] Tensor map_mixed(Op op, Inputs inputs, DType compute, DType result) {
  const Device device = common_device(inputs);
  std::optional<Source> sources[kernels::max_arity];
  Views views;
  size_t count = 0;
  for (const Input& input : inputs) {
    views[count] = sources[count].emplace(input, device, compute, Source::Cast::in_kernel).view();
    ++count;
  }
  Shape shape = inputs.begin()->shape();
  for (const Input& input : std::span(inputs).subspan(1)) {
    if (!input.shape().empty()) shape = broadcast_shapes(shape, input.shape());
  }
  return run(op, compute, shape, result, device, {views.data(), count});
}

}  // namespace

Tensor map(Op op, Inputs inputs, DType dtype, DType result) {
  const Impl* first = inputs.begin()->tensor;
  Views views;
  size_t count = 0;
  for (const Input& input : inputs) {
    const Impl* t = input.tensor;
    const bool is_like_first =
        t != nullptr && (t == first || (t->device() == first->device() && t->shape() == first->shape()));
    if (!is_like_first) return map_mixed(op, inputs, computed(dtype), result);
    views[count++] = t->view();
  }
  return run(op, computed(dtype), first->shape(), result, first->device(), {views.data(), count});
}

Tensor as_tensor(const Operand& x, DType dtype) {
  return x.is_number() ? full({}, x.number(), {computed(dtype)}) : x.tensor().to(dtype);
}

}  // namespace inlay::core
