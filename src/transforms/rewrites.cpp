// Ops that have a kernel of their own, and large writes, as other ops that have rules.
#include <cmath>

#include "autograd/record.h"
#include "inlay/elementwise.h"
#include "lazy/threshold.h"
#include "ops/composing.h"
#include "ops/for_proxies.h"
#include "transforms/rules.h"

namespace inlay::core {
namespace {

// A bias, or a norm's weight, is applied afterwards. If it has the wrong shape, the op's own code says so.
Tensors convolution_then_bias(const Invocation& call) {
  const Tensor& x = call.tensors()[0];
  const Tensor& weight = call.tensors()[1];
  const Tensor& bias = call.tensors()[2];
  if (!bias.defined() || !has_proxy(weight, bias) || bias.dtype() != x.dtype()) return {};
  const Tensor out = call.first_result({x, weight, {}});
  const int sides = impl(weight).rank() - 2;
  if (bias.shape() != Shape{out.size(-sides - 1)})
    fail("the bias must have shape [{}], not {}", out.size(-sides - 1), bias.shape());
  return {out + bias.reshape(joined(bias.shape(), repeated(1, sides)))};
}

Tensors norm_then_affine(const Invocation& call, const Level& level) {
  const Tensor& x = call.tensors()[0];
  const Tensor& weight = call.tensors()[1];
  const Tensor& bias = call.tensors()[2];
  const bool needs_it = level.is_vmap() ? is_of(level, weight) || is_of(level, bias) : !call.has_one_tensor();
  const auto fits = [&](const Tensor& t) {
    return !t.defined() || (t.shape() == *call.find<Shape>("shape") && computed(t.dtype()) == computed(x.dtype()));
  };
  if (!needs_it || !fits(weight) || !fits(bias)) return {};
  Tensor out = call.first_result({widened(x), {}, {}});
  if (weight.defined()) out = out * weight;
  if (bias.defined()) out = out + bias;
  return {out.to(x.dtype())};
}

Tensors select_by_batched_mask(const Tensor& x, const Tensor& mask) {
  require_mask(mask, x.device());
  const Shape shape = broadcast_shapes(x.shape(), mask.shape());
  return {ragged_read(x.expand(shape), mask.expand(shape), {0, rank_of(shape)})};
}

// Each set cell takes the element of the source that has its rank among them.
Tensors scatter_by_batched_mask(const Tensor& x, const Tensor& mask, const Tensor& source) {
  if (!broadcasts_to(mask.shape(), x.shape()) || source.numel() == 0) return {};
  require_mask(mask, x.device());
  const Tensor ranks = mask.expand(x.shape()).flatten().cumsum(0).reshape(x.shape()) - 1;
  require_none(ranks >= source.numel(), "the mask of a sample selects more elements than the source has");
  return {x.masked_fill_(mask, source.take(ranks.clamp(0, source.numel() - 1)))};
}

// The elements that tie for the median share its gradient, as they do that of a maximum.
Tensors over_all_axes(std::string_view name, const Tensor& x) {
  if (name == "max") return {x.amax()};
  if (name == "min") return {x.amin()};
  if (!is_among(name, {"median", "nanmedian"}) || x.numel() == 0) return {};
  const Tensor flat = x.detach().flatten();
  const Tensor middle = (name == "median" ? flat.median(0) : flat.nanmedian(0)).values;
  if (!is_floating_point(x.dtype())) return {middle};
  return {x.where((x == middle) | (x.isnan() & middle.isnan()), -INFINITY).amax()};
}

// The tangent of a product needs the target's old value.
Tensors update_out_of_place(const Invocation& call) {
  const Tensor& target = call.tensors()[0];
  const Operand other = call.operand(1, call.tensors()[1]);
  return {assign_result(target, call.name() == "mul_" ? target * other : target / other)};
}

// A detach() would go on showing the old value.
bool can_take_new_parts(const Tensor& target) {
  const Proxy* proxy = proxy_of(target);
  if (proxy == nullptr || !is_simple(target) || !shows_everything(*proxy->level, target)) return false;
  return is_writable(impl(target)) && (!proxy->is_own || is_held_once(proxy->value));
}

// Whether a write in place would first have to copy it, or to compute it.
bool is_borrowed_or_lazy(const Tensor& t) {
  const Proxy* proxy = proxy_of(t);
  return proxy != nullptr && (!proxy->is_own || impl(proxy->tangent).is_lazy());
}

Tensor after_write(const Invocation& call) {
  const Tensors& in = call.tensors();
  if (call.name() == "copy_") return in[1].clone();
  if (call.name() == "masked_fill_") return in[0].masked_fill(in[1], call.operand(2, in[2]));
  const Operand other = call.operand(1, in[1]);
  return call.name() == "add_" ? in[0] + other : in[0] - other;
}

// A large write to all of a proxy can give it other parts instead. Those are lazy, so they fuse with the ops before and
// after, and the mask of what is live may never be computed.
Tensors write_lazily(const Invocation& call) {
  const Tensors& in = call.tensors();
  const Tensor& target = in[0];
  if (!may_be_lazy(target.numel()) || thread_state.is_unrecorded || !can_take_new_parts(target)) return {};
  const auto fits = [&](const Tensor& t) {
    return !t.defined() || (is_simple(t) && broadcasts_to(t.shape(), target.shape()) && t.device() == target.device());
  };
  if (!std::ranges::all_of(in, fits) || std::ranges::none_of(in, is_borrowed_or_lazy)) return {};
  const bool copies_a_like_proxy = proxy_of(in[1]) != nullptr && in[1].shape() == target.shape();
  if (call.name() == "copy_" && !copies_a_like_proxy) return {};

  const Tensor updated = after_write(call);
  if (updated.dtype() != target.dtype()) return {};
  impl(target).prepare_write();
  *proxy_of(target) = *proxy_of(updated);
  return {target};
}

}  // namespace

Tensors rewritten(const Invocation& call, const Level& level) {
  const std::string_view name = call.name();
  const Tensors& in = call.tensors();
  if (in.empty() || !in[0].defined()) return {};
  if (is_convolution(call)) return convolution_then_bias(call);
  if (name == "layer_norm") return norm_then_affine(call, level);
  if (name == "contiguous") return {in[0].is_contiguous() ? in[0] : in[0].clone()};
  if (name == "masked_select" && has_proxy(in[1])) return select_by_batched_mask(in[0], in[1]);
  if (name == "masked_scatter_" && has_proxy(in[1])) return scatter_by_batched_mask(in[0], in[1], in[2]);
  if (!level.is_vmap() && is_among(name, {"add_", "sub_", "copy_", "masked_fill_"})) return write_lazily(call);
  if (!level.is_vmap() && is_among(name, {"mul_", "div_"})) return update_out_of_place(call);
  if (call.op().kind == OpKind::reduction && call.op().parameters == std::string_view("x"))
    return over_all_axes(name, in[0]);
  return {};
}

}  // namespace inlay::core
