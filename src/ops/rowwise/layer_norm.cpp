// layer_norm.
#include <cmath>

#include "autograd/record.h"
#include "kernels/row_statistics.h"
#include "ops/declarations.h"
#include "ops/elementwise/absorbing.h"
#include "ops/elementwise/map.h"
#include "ops/reduction/statistics.h"
#include "ops/rowwise/rows.h"

namespace inlay {

using namespace core;

namespace {

Tensor row_means(const Tensor& x) { return x.mean(-1, true); }

// Rows brought to mean 0 and variance 1 by ordinary ops, in at least float32.
struct Normalized {
  Normalized(const Tensor& x, double eps) {
    constexpr double unit = 0.5;
    const Tensor centred = deviations(x, -1, unit);
    // Measured against the row's own reach, no square can overflow or vanish. Any reach gives the same function.
    const double root_of_eps = std::sqrt(eps) * unit;
    Tensor reach = clamp(abs(centred.detach()).amax(-1, true), root_of_eps, {});
    reach = reach.masked_fill(reach == 0, 1);
    const Tensor relative = centred / reach;
    const Tensor relative_scale = rsqrt(row_means(relative * relative) + pow(root_of_eps / reach, 2));
    values = relative * relative_scale;
    scale = relative_scale * unit / reach;
  }

  Tensor values;
  Tensor scale;  // 1 / sqrt(variance + eps)
};

Tensor composed_layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  const Unrecorded unrecorded;
  if (x.numel() == 0) return x.clone();
  const Tensor y = Normalized(x, eps).values;
  if (weight.defined()) y.mul_(weight);
  if (bias.defined()) y.add_(bias);
  return y.to(x.dtype());
}

void give_composed(Backward& b, const Tensor& x, const Tensor& weight, double eps) {
  const Tensor grad = widened(b.grad());
  if (x.numel() == 0) {
    for (size_t input = 0; input < 3; ++input) b.give(input, grad);
    return;
  }
  const Normalized normal(x, eps);
  if (b.wants(0)) {
    const Tensor weighted = weight.defined() ? chain(grad, weight) : grad;
    const Tensor slope = row_means(chain(weighted, normal.values));
    b.give(0, chain(weighted - row_means(weighted) - chain(slope, normal.values), normal.scale));
  }
  if (b.wants(1)) b.give(1, chain(grad, normal.values));
  if (b.wants(2)) b.give(2, grad);
}

// False if the back end declines.
bool give_by_kernel(Backward& b, const Tensor& x, const Tensor& weight, const Array& stats) {
  const auto output_for = [&](size_t input) {
    return OptionalOutput(b.wants(input) ? allocate(b.shape_of(input), x.dtype(), x.device()) : Tensor());
  };
  const OptionalOutput of_x = output_for(0);
  const OptionalOutput of_weight = output_for(1);
  const OptionalOutput of_bias = output_for(2);
  if (!stats.backend().rowwise().layer_norm_grad({of_x.view(), of_weight.view(), of_bias.view()}, RowMajor(b.grad()),
                                                 RowMajor(x), stats.view(), RowMajor(weight).if_defined()))
    return false;
  b.give(0, of_x.tensor());
  b.give(1, of_weight.tensor());
  b.give(2, of_bias.tensor());
  return true;
}

// Over the last axis.
Tensor normalize_rows(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps) {
  const Impl& in = impl(x);
  Tensor out = allocate(in.shape(), in.dtype, in.device());
  const int64_t rows = product(subshape(in.shape(), 0, in.rank() - 1));
  const Array stats = Array::allocate({rows, kernels::RowScaling<float>::numbers}, computed(in.dtype), in.device());
  const bool has_stats = in.backend().rowwise().layer_norm(
      view_of(out), stats.view(), RowMajor(x), RowMajor(weight).if_defined(), RowMajor(bias).if_defined(), eps);
  if (!has_stats) out = composed_layer_norm(x, weight, bias, eps);
  if (Record record{out, {x, Input::if_defined(weight), Input::if_defined(bias)}}) {
    record([x = record.save(x), weight = record.save(weight), stats, has_stats, eps](Backward& b) {
      if (has_stats && Backward::first_order() && give_by_kernel(b, x.get(), weight.get(), stats)) return;
      give_composed(b, x.get(), weight.get(), eps);
    });
  }
  return out;
}

// The dtype in which to normalize with this weight or bias. Mixed-precision models keep those in float32.
DType checked_parameter(const char* name, const Tensor& parameter, const Impl& x, const Shape& shape) {
  if (!parameter.defined()) return x.dtype;
  if (parameter.shape() != shape) fail("the {} must have shape {}, not {}", name, shape, parameter.shape());
  if (parameter.dtype() != x.dtype && parameter.dtype() != computed(x.dtype))
    fail<DTypeError>("the tensor is {} but the {} is {}; cast one with to()", x.dtype, name, parameter.dtype());
  require_device(parameter, x.device());
  return parameter.dtype();
}

}  // namespace

Tensor core::op_layer_norm(const Tensor& x, const Shape& shape, const Tensor& weight, const Tensor& bias, double eps) {
  require_floating(x, "the tensor");
  const Impl& in = impl(x);
  const int first = in.rank() - rank_of(shape);
  if (shape.empty() || first < 0 || subshape(in.shape(), first, in.rank()) != shape)
    fail("the shape to normalize, {}, must be one or more last sizes of {}", shape, in.shape());
  if (!(eps >= 0)) fail("eps must be at least 0, not {}", eps);
  const DType with_weight = checked_parameter("weight", weight, in, shape);
  const DType dtype = promote_types(with_weight, checked_parameter("bias", bias, in, shape));
  if (shape.size() == 1 && dtype == in.dtype) return normalize_rows(x, weight, bias, eps);
  const auto as_row = [&](const Tensor& t) { return t.defined() ? t.flatten().to(dtype) : t; };
  return normalize_rows(x.flatten(first).to(dtype), as_row(weight), as_row(bias), eps).to(in.dtype).reshape(in.shape());
}

}  // namespace inlay
