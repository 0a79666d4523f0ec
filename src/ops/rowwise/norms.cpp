// batch_norm, group_norm, rms_norm and normalize.
#include <array>
#include <cmath>

#include "inlay/autograd.h"
#include "ops/declarations.h"
#include "ops/recomputing.h"
#include "ops/reduction/norms.h"
#include "ops/reduction/scaling.h"
#include "ops/reduction/statistics.h"
#include "ops/rowwise/rows.h"

namespace inlay {

using namespace core;

namespace {

void require_eps(double eps) {
  if (!(eps >= 0)) fail("eps must be at least 0, not {}", eps);
}

// A weight, bias or statistic, in the dtype that x is computed in. An undefined one stays so.
Tensor checked(const char* name, const Tensor& t, const Tensor& x, const Shape& shape) {
  if (!t.defined()) return t;
  if (t.shape() != shape)
    fail("for an input of shape {}, the {} must have shape {}, not {}", x.shape(), name, shape, t.shape());
  if (t.dtype() != x.dtype() && t.dtype() != computed(x.dtype()))
    fail<DTypeError>("the input is {} but the {} is {}; cast one with to()", x.dtype(), name, t.dtype());
  require_device(t, x.device());
  return widened(t);
}

Shape checked_channels(const Tensor& x, double eps) {
  require_floating(x, "the input");
  require_eps(eps);
  if (x.dim() < 2) fail("takes [batch, channels, more...], but the shape is {}", x.shape());
  return {x.size(1)};
}

// As [batch, channels, pixels].
Tensor flat_pixels(const Tensor& x) {
  return widened(x).reshape({x.size(0), x.size(1), product(subshape(x.shape(), 2, impl(x).rank()))});
}

// A number for each channel, lined up with x.
Tensor by_channel(const Tensor& t, const Tensor& x) {
  return t.reshape(joined(t.shape(), repeated(1, impl(x).rank() - 2)));
}

Tensor scaled_and_shifted(Tensor x, const Tensor& weight, const Tensor& bias) {
  const Shape lined_up = joined({x.size(1)}, repeated(1, impl(x).rank() - 2));
  if (weight.defined()) x = std::move(x) * weight.reshape(lined_up);
  if (bias.defined()) x = std::move(x) + bias.reshape(lined_up);
  return x;
}

// The inputs are the flat pixels, the weight and the bias.
Tensor composed_batch_norm(const Tensors& inputs, double eps) {
  const Tensor by_rows = inputs[0].transpose(0, 1);
  const Tensor normal = layer_norm(by_rows, {by_rows.size(1), by_rows.size(2)}, {}, {}, eps).transpose(0, 1);
  return scaled_and_shifted(normal, inputs[1], inputs[2]).contiguous();
}

bool give_by_kernel(Backward& b, const Tensor& x, const Tensor& weight, const Array& stats, double eps) {
  const Tensor for_x = b.room_for_grad();
  const Tensor for_weight = empty_like(weight);
  const Tensor for_bias = empty_like(weight);
  const std::array views = {view_of(for_x), view_of(for_weight), view_of(for_bias)};
  if (!stats.backend().rowwise().batch_norm_grad({&views[0], &views[1], &views[2]}, RowMajor(b.grad()), RowMajor(x),
                                                 stats.view(), RowMajor(weight), eps))
    return false;
  b.give(0, for_x);
  b.give(1, for_weight);
  b.give(2, for_bias);
  return true;
}

// `stats` becomes the mean and the variance of each channel, as its two columns, if the kernel finds them.
Tensor normalized_by_batch(const Tensor& x, const Tensor& weight, const Tensor& bias, double eps, Tensor& stats) {
  if (x.dtype() != float32 || !traits_of(x).has_batch_norm || has_proxy(weight, bias))
    return composed_batch_norm({x, weight, bias}, eps);
  Tensor out = allocate(x.shape(), float32, x.device());
  const Array found = Array::allocate({x.size(1), 2}, float64, x.device());
  if (!found.backend().rowwise().batch_norm(view_of(out), found.view(), RowMajor(x), RowMajor(weight), RowMajor(bias),
                                            eps))
    return composed_batch_norm({x, weight, bias}, eps);
  stats = wrap(found);
  if (Record record{out, {x, weight, bias}}) {
    record([eps, found, saved = std::array{record.save(x), record.save(weight), record.save(bias)}](Backward& b) {
      if (Backward::first_order() && give_by_kernel(b, saved[0].get(), saved[1].get(), found, eps)) return;
      give_by_composition(b, saved, [eps](const Tensors& inputs) { return composed_batch_norm(inputs, eps); });
    });
  }
  return out;
}

// hypot(the norm of x, side). It is smooth where the norm has a cusp, so there it is made of squares.
Tensor hypot_of_norm(const Tensor& x, const Axes& axes, double side) {
  const Tensor length = x.norm(2, axes, true);
  Tensor size = length.hypot(side);
  if (!length.requires_grad() || side == 0 || is_known_clear(length == 0)) return size;
  const Tensor of_zeros = where(length == 0, x, 0) / side;
  return where(length == 0, sqrt((of_zeros * of_zeros).sum(axes, true) + 1) * side, size);
}

// By the running statistics.
Tensor normalized_by(const Tensor& mean, const Tensor& scale, const Tensor& shift, const Tensor& x) {
  // Only a mean near the end of the range can make a difference overflow.
  const int limit = exponent_limit(mean.dtype());
  const Scaling scaling(abs(mean), -limit, limit - digits_of(mean.dtype()) - 2);
  if (!scaling.is_needed()) return scaled_and_shifted(x - by_channel(mean, x), scale, shift);
  return scaled_and_shifted(x * by_channel(scaling.factors(), x) - by_channel(scaling.applied(mean), x),
                            scaling.undone(scale), shift);
}

// Both are found before either is written.
void move_running(const Tensor& mean, const Tensor& variance, const Tensor& x, Tensor stats, double momentum) {
  const Unrecorded unrecorded;
  const auto count = static_cast<double>(x.size(0) * x.size(2));
  if (!stats.defined()) stats = stack({x.mean({0, 2}), x.var({0, 2}, {.correction = 0})}, 1);
  const Tensor new_mean = mean.lerp(stats.select(1, 0), momentum).to(mean.dtype()).clone();
  const Tensor new_variance =
      variance.lerp(stats.select(1, 1) * (count / (count - 1)), momentum).to(variance.dtype()).clone();
  const Write check(variance, {});  // refuses one that cannot be written
  mean.copy_(new_mean);
  variance.copy_(new_variance);
}

}  // namespace

Tensor core::op_batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var, const Tensor& weight,
                           const Tensor& bias, bool training, double momentum, double eps) {
  if (x.shape() == Shape{0}) return x.clone();  // as in PyTorch, though it has no axis of channels
  const Shape channels = checked_channels(x, eps);
  const Tensor mean = checked("running mean", running_mean, x, channels);
  const Tensor variance = checked("running variance", running_var, x, channels);
  const Options like = {computed(x.dtype()), x.device()};
  const Tensor gain = weight.defined() ? checked("weight", weight, x, channels) : ones(channels, like);
  const Tensor shift = bias.defined() ? checked("bias", bias, x, channels) : zeros(channels, like);
  if (mean.defined() != variance.defined() || (!training && !mean.defined()))
    fail("needs both a running mean and a running variance, or in training neither");
  if (!training) {
    const Tensor scale = gain * (variance.detach() + eps).rsqrt();
    return normalized_by(mean.detach(), scale, shift, widened(x)).to(x.dtype());
  }

  const Tensor flat = flat_pixels(x);
  if (flat.size(0) * flat.size(2) == 1)
    fail("training needs more than one value for each channel, but the shape is {}", x.shape());
  Tensor stats;
  const Tensor out = normalized_by_batch(flat, gain, shift, eps, stats);
  if (mean.defined() && x.numel() > 0) move_running(running_mean, running_var, flat, stats, momentum);
  return out.reshape(x.shape()).to(x.dtype());
}

Tensor core::op_group_norm(const Tensor& x, int64_t groups, const Tensor& weight, const Tensor& bias, double eps) {
  const Shape channels = checked_channels(x, eps);
  if (groups < 1 || channels[0] % groups != 0)
    fail("{} groups do not divide the channels of the shape {}", groups, x.shape());
  const int64_t length = product(subshape(x.shape(), 1, impl(x).rank())) / groups;
  const Tensor normal = layer_norm(widened(x).reshape({x.size(0), groups, length}), {length}, {}, {}, eps);
  return scaled_and_shifted(normal.reshape(x.shape()), checked("weight", weight, x, channels),
                            checked("bias", bias, x, channels))
      .to(x.dtype());
}

Tensor core::op_rms_norm(const Tensor& x, const Shape& shape, const Tensor& weight, std::optional<double> eps) {
  require_floating(x, "the input");
  const int rank = impl(x).rank();
  const int first = rank - rank_of(shape);
  if (shape.empty() || first < 0 || subshape(x.shape(), first, rank) != shape)
    fail("the shape to normalize, {}, must be one or more last sizes of {}", shape, x.shape());
  const double added = eps.value_or(x.dtype() == float64 ? 0x1p-52 : 0x1p-23);
  require_eps(added);
  Axes axes;
  for (int axis = first; axis < rank; ++axis) axes.push_back(axis);
  // Scaled first, and by way of a norm, so that nothing overflows on the way. With no eps, nothing may vanish either.
  const Tensor wide = added > 0 ? widened(x) : Scaling(largest_part(x, axes)).applied(widened(x));
  const double share = 1 / std::sqrt(static_cast<double>(std::max<int64_t>(product(shape), 1)));
  const Tensor size = hypot_of_norm(wide * share, axes, std::sqrt(added));
  return (weight.defined() ? wide / size * checked("weight", weight, x, shape) : wide / size).to(x.dtype());
}

Tensor core::op_normalize(const Tensor& x, double p, int64_t axis, double eps) {
  return over_norm(widened(x), p, axis, eps).to(x.dtype());
}

Tensor core::op_cosine_similarity(const Tensor& a, const Tensor& b, int64_t axis, double eps) {
  const Shape shape = broadcast_shapes(a.shape(), b.shape());
  const auto unit = [&](const Tensor& t) { return nn::normalize(widened(t).expand(shape), 2, axis, eps); };
  const Tensor cosines = (unit(a) * unit(b)).sum(axis);
  return at_most_one(cosines).to(promote_types(a.dtype(), b.dtype()));
}

}  // namespace inlay
