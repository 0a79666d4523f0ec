#include "ops/map.h"

#include <array>

namespace inlay::core {

namespace {

Tensor run(Op op, DType compute, const Shape& shape, DType result, Device device, std::span<const kernels::View> in) {
  Tensor out = allocate(shape, result, device);
  const Impl& made = impl(out);
  made.backend().map(op, compute, made.view(), in);
  return out;
}

[[gnu::noinline]] Tensor map_mixed(Op op, Inputs inputs, DType compute, DType result) {
  const Input a = *inputs.begin(), b = *(inputs.end() - 1);
  const Device device = common_device(inputs);
  const Source first(a, device, compute, false), last(b, device, compute, false);
  const std::array views = {first.view(), last.view()};
  return run(op, compute, b.shape().empty() ? a.shape() : broadcast_shapes(a.shape(), b.shape()), result, device,
             {views.data(), inputs.size()});
}

}  // namespace

Tensor map(Op op, Inputs inputs, DType dtype, DType result) {
  const Impl *a = inputs.begin()->tensor, *b = (inputs.end() - 1)->tensor;
  const DType compute = kernels::computed(dtype);
  if (a == nullptr || b == nullptr || a->device() != b->device() || a->shape() != b->shape())
    return map_mixed(op, inputs, compute, result);
  const std::array views = {a->view(), b->view()};
  return run(op, compute, a->shape(), result, a->device(), {views.data(), inputs.size()});
}

}  // namespace inlay::core
