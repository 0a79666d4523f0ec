// The rules of jvp for writes and for linear ops, and which rule serves which op.
#include "transforms/tangents.h"

#include "inlay/creation.h"
#include "ops/elementwise/absorbing.h"
#include "ops/reduction/scaling.h"
#include "transforms/variables.h"

namespace inlay::core {
namespace {

// Does to the target's mask what the write has done to its tangent.
void write_live_mask(Level& level, const Tensor& target, const Tensor& value, bool adds, const LinearWrite& write) {
  Proxy& proxy = *proxy_of(target);
  const bool has_tangent = is_of(level, value);
  if (target.dtype() != proxy.value.dtype()) {  // one part of complex numbers, which have one mask for both
    if (has_tangent) proxy.live = Tensor();
    return;
  }
  const bool gives_all_live = has_tangent && is_all_live(value);
  if ((adds || gives_all_live) && is_all_live(target)) return;

  const Tensor part = writable_live_mask(level, target);  // first, since the value's may be a view of the same
  const Tensor live = live_tangent_of(level, value).live;
  write(part, live.defined() ? live.expand(value.shape()) : full({}, has_tangent, {bool_}));
  // A look at the whole mask is worth its time only after a write to much of it.
  if (gives_all_live && value.numel() * 8 >= proxy.value.numel()) proxy.is_live_checked = false;
}

Tensors write_in_place(const Invocation& call, Level& level) {
  const bool adds = is_among(call.name(), {"add_", "sub_"});
  if (!adds && !is_among(call.name(), {"copy_", "fill_", "masked_fill_"})) return {};
  const Tensors& in = call.tensors();
  const size_t last = in.size() - 1;
  const auto write = [&](const Tensor& target, const Operand& value) {
    if (adds && target.dtype() == bool_ && in[0].dtype() != bool_) {
      target.add_(value);
      return;
    }
    std::array<Tensor, 3> given = {target, in[1]};
    given[last] = value.tensor();
    call.with_tensors(given);
  };
  write_with_tangent(level, in[0], call.name() == "copy_" ? Operand(in[last]) : call.operand(last, in[last]), adds,
                     std::cref(write));
  return {in[0]};
}

Tensors copy_with_tangent(const Parts& parts) {
  const Tangent& tangent = parts.tangents[0];
  if (parts.call.name() == "clone")
    return parts.results(lazy_clone(parts.values[0]), {lazy_clone(tangent.change), tangent.live});
  const Tensor y = parts.value();
  if (shares_storage(y, parts.values)) return {parts.call.tensors()[0]};
  if (!is_differentiable(y.dtype())) return {y};
  return parts.results(y, {parts.call.first_result({tangent.change}), tangent.live});
}

Tensors linear_in_first(const Parts& parts, MapTraits traits) {
  const Tensor y = parts.value();
  return parts.results(
      y, [&](const Tensor& change) { return parts.call.first_result({change}); }, traits);
}

Tensors joined_with_tangent(const Invocation& call, Level& level) {
  const Tensor y = call.first_result(values_of(level, call.tensors()));
  Tensors changes;
  Tensors masks;
  bool needs_mask = false;
  for (const Tensor& t : call.tensors()) {
    needs_mask |= !is_of(level, t) || !is_all_live(t);
    const Tangent tangent = live_tangent_of(level, t);
    changes.push_back(tangent.defined() ? tangent.change : zeros(t.shape(), {y.dtype(), t.device()}));
    masks.push_back(tangent.live);
  }
  Tangent joint = {call.first_result(changes)};
  if (needs_mask) {
    for (size_t i = 0; i < masks.size(); ++i) {
      const Tensor& t = call.tensors()[i];
      if (!masks[i].defined()) masks[i] = full({}, is_of(level, t), {bool_, t.device()});
      masks[i] = masks[i].expand(t.shape());
    }
    joint.live = call.first_result(masks);
  }
  return {dual_result(level, y, joint)};
}

// The border is a constant, so it is not live.
Tensors padded_with_tangent(const Parts& parts) {
  const Tensor y = parts.value();
  const auto& [change, live] = parts.tangents[0];
  const Tensor mask = live.defined() ? live : ones({}, {bool_, y.device()});
  const Invocation pad = parts.call.with("value", Scalar(0));
  return parts.results(y, {pad.first_result({change}), pad.first_result({mask.expand(change.shape())})});
}

// The kernel of its gradient is much faster than its composition, but knows nothing of what is masked out. That shows
// only in a tangent that is 0 or is not finite, for which this gives none.
Tensors cross_entropy_with_tangent(const Parts& parts) {
  const Tensor& logits = parts.values[0];
  const Tensor& targets = parts.values[1];
  const auto& options = *parts.call.find<CrossEntropyOptions>("options");
  if (options.reduction == LossReduction::none || !is_integer(targets.dtype()) || is_half(logits.dtype())) return {};
  const bool are_final = is_final(logits) && is_final(targets) && is_final(options.weight);
  if (!are_final || !can_peek(logits) || has_next_derivative(parts.tangents[0].change)) return {};
  Tensors results = parts.by_gradient(Jacobian::of_reduction);
  const Tensor change = tangent_of(parts.level, results[0]);
  return change.defined() && is_known_finite(change) && is_known_nonzero(change) ? results : Tensors();
}

Tensors log_softmax_with_tangent(const Parts& parts) {
  const Tensor y = parts.value();
  const int64_t axis = *parts.call.find<int64_t>("axis");
  const auto map = [&](const Tensor& change) {
    return change - absorbing_mul(change, softmax(widened(parts.values[0]), axis)).sum(axis, true);
  };
  return parts.results(y, map, masks_nothing);
}

// From a @ x = b. The right side that it solves for again holds vectors just if the first did.
Tensors solution_with_tangent(const Parts& parts) {
  const Tensor& a = parts.values[0];
  const Tensor x = parts.value();
  const auto map = [&](const Tensors& changes) {
    Tensor right = changes[1];
    if (const Tensor& change = changes[0]; change.defined()) {
      const Tensor moved = x.dim() < a.dim() ? change.matmul(x.unsqueeze(-1)).squeeze(-1) : change.matmul(x);
      right = right.defined() ? right - moved : -moved;
    }
    return parts.call.first_result({a, right});
  };
  return parts.results(x, mapped_tangent(map, std::span(parts.tangents).first(2), masks_nothing));
}

Tensors inverse_with_tangent(const Parts& parts) {
  const Tensor y = parts.value();
  const Tensor wide = widened(y);
  const auto map = [&](const Tensor& change) { return -wide.matmul(widened(change)).matmul(wide); };
  return parts.results(y, map, masks_nothing);
}

// A bias that has a tangent has been taken out by a rewrite, unless it is wrong.
Tensors convolution_with_tangent(const Parts& parts) {
  const Tensor y = parts.value();
  const auto convolve = [&](const Tensor& x, const Tensor& weight) { return parts.call.first_result({x, weight, {}}); };
  const auto factor = [&](size_t place) {
    return Factor{parts.values[place], parts.tangents[place], parts.values[place].shape()};
  };
  return parts.results(y, tangent_of_bilinear(convolve, factor(0), factor(1)));
}

}  // namespace

Parts::Parts(const Invocation& of, Level& at) : call(of), level(at) {
  const Tensors& in = call.tensors();
  for (size_t i = 0; i < in.size(); ++i) split_dual(level, in[i], values.at(i), tangents.at(i));
}

Tensors Parts::results(const Tensor& value, Tangent tangent) const {
  const bool is_an_operand = call.op().kind != OpKind::elementwise && shares_storage(value, values);
  Tensors out(1);
  out[0] = dual_result(level, is_an_operand ? value.clone() : value, std::move(tangent), tangents);
  return out;
}

Tensors Parts::results(const Tensor& value, const std::function<Tensor(const Tensor&)>& map, MapTraits traits) const {
  const auto of_first = [&](const Tensors& changes) { return map(changes[0]); };
  return results(value, mapped_tangent(of_first, std::span(tangents).first(1), traits));
}

bool is_final(const Tensor& t) { return proxy_of(t) == nullptr && !has_next_derivative(t); }

// A root of the length is 0 there too, and has an infinite derivative.
Tensors with_cusp(Level& level, Tensors results) {
  const Tensor y = value_of(level, results[0]);
  Tangent tangent = live_tangent_of(level, results[0]);
  if (!tangent.defined() || !has_next_derivative(y) || is_known_nonzero(y)) return results;
  tangent.change = tangent.change + y.sqrt().where(live_in_both(tangent.live, y == 0), 0);
  return {dual_result(level, y, tangent)};
}

void write_with_tangent(Level& level, const Tensor& target, const Operand& value, bool adds, const LinearWrite& write) {
  const bool carries_tangent = is_differentiable(target.dtype()) && !thread_state.is_unrecorded;
  if (carries_tangent || is_of(level, target)) prepare_target(level, target);
  const Tensor tangent = tangent_of(level, value.tensor());
  write(value_of(level, target), value.tensor().defined() ? Operand(value_of(level, value.tensor())) : value);
  if (!carries_tangent || (adds && !tangent.defined())) return;
  write(tangent_of(level, target), tangent.defined() ? tangent : zeros({}, {target.dtype()}));
  write_live_mask(level, target, value.tensor(), adds, write);
}

Tensors by_tangent_rule(const Invocation& call, Level& level) {
  const std::string_view name = call.name();
  const OpKind kind = call.op().kind;
  if (call.op().writes) return write_in_place(call, level);
  if ((kind == OpKind::view && !is_a_copy(call)) || kind == OpKind::creation) return {};
  if (thread_state.is_unrecorded) return call(values_of(level, call.tensors()));
  if (kind == OpKind::elementwise) return elementwise_with_tangent(call, level);
  if (is_a_copy(call)) return copy_with_tangent({call, level});
  if (is_among(name, {"sum", "mean", "cumsum"})) return linear_in_first({call, level}, masks_nothing);
  if (is_among(name, {"tril", "triu"})) return linear_in_first({call, level}, {});
  if (is_among(name, {"argmax", "argmin", "argsort"})) return call(values_of(level, call.tensors()));
  if (is_among(name, {"eigh", "svd"})) return spectral_with_tangents(call, level);
  if (name == "solve") return solution_with_tangent({call, level});
  if (name == "inv") return inverse_with_tangent({call, level});
  if (is_among(name, {"det", "slogdet"}) && !is_complex(call.tensors()[0].dtype()))
    return by_gradient_rule(level, std::cref(call), call.tensors(), Jacobian::of_reduction, {-2, -1});
  if (name == "cumprod") {
    const auto sum = [&](const Tensor& terms) { return terms.cumsum(*call.find<int64_t>("axis")); };
    return of_moderate_product({call, level}, sum);
  }
  if (name == "cat") return joined_with_tangent(call, level);
  if (name == "pad") return padded_with_tangent({call, level});
  if (name == "cross_entropy") return cross_entropy_with_tangent({call, level});
  if (is_convolution(call)) return convolution_with_tangent({call, level});
  if (name == "softmax" || (name == "layer_norm" && call.has_one_tensor()))
    return by_gradient_rule(level, std::cref(call), call.tensors(), Jacobian::full);
  if (name == "masked_softmax") return by_gradient_rule(level, std::cref(call), call.tensors(), Jacobian::symmetric);
  if (name == "log_softmax") return log_softmax_with_tangent({call, level});
  return kind == OpKind::reduction ? reduction_with_tangent(call, level) : Tensors();
}

}  // namespace inlay::core
