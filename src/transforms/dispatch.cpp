// The order in which an op's ways of taking a proxy are tried, and the loop that comes last for vmap.
#include "autograd/anomaly.h"
#include "inlay/creation.h"
#include "inlay/movement.h"
#include "transforms/rules.h"

namespace inlay::core {
namespace {

Tensors by_fallback(Level& level, const TensorsFunction& f, const Tensors& inputs, Jacobian jacobian = Jacobian::any) {
  const Under under(level);
  return level.is_vmap() ? sample_by_sample(level, f, inputs) : by_gradient_rule(level, f, inputs, jacobian);
}

Tensors write_by_fallback(const Invocation& call, Level& level) {
  const auto on_a_copy = [&](Tensors given) {
    given[0] = given[0].clone();
    return call(given);
  };
  const Tensor& target = call.tensors()[0];
  return {target.copy_(by_fallback(level, on_a_copy, call.tensors())[0])};
}

Tensors by_rule_or_own_code(const Invocation& call, Level& level) {
  const bool may_be_rewritten = call.op().kind != OpKind::elementwise || call.op().writes;
  Tensors results = may_be_rewritten ? rewritten(call, level) : Tensors();
  if (!results.empty()) return results;
  {
    const Under under(level);
    results = level.is_vmap() ? by_batching_rule(call, level) : by_tangent_rule(call, level);
  }
  if (!results.empty()) return results;
  const Unjudged unjudged;  // DetectAnomaly would need the elements
  return call.run_own_code();
}

}  // namespace

Tensors run_by_rule(const OpInfo& op, Arguments arguments, Entry entry, Caller caller) {
  Invocation call(op, arguments, entry, caller);
  const auto is_ungathered = [](const Tensor& t) { return is_a_read(t) || is_ragged(t); };
  if (std::ranges::any_of(call.tensors(), is_ungathered)) {
    if (Tensors results = by_dense_rule(call); !results.empty()) return results;
    call.complete_reads();
    for (const Tensor& t : call.tensors()) settle_dense_read(t);
    if (std::ranges::any_of(call.tensors(), is_ragged)) {
      if (Tensors results = by_ragged_rule(call); !results.empty()) return results;
    }
  }
  Level* innermost = innermost_level(call.tensors());
  if (innermost == nullptr) return call.as_given();  // its pending reads have happened meanwhile
  Level& level = *innermost;
  try {
    return by_rule_or_own_code(call, level);
  } catch (const NeedsElements&) {
    return op.writes ? write_by_fallback(call, level) : by_fallback(level, std::cref(call), call.tensors());
  }
}

Tensors call_on_proxies(const TensorsFunction& f, const Tensors& inputs) {
  return by_fallback(*innermost_level(inputs), f, inputs, Jacobian::of_users_code);
}

Tensor sample_of(const Tensor& batch, int64_t sample) {
  if (batch.size(0) > 0) return batch.select(0, sample);
  return ones(subshape(batch.shape(), 1, impl(batch).rank()), {batch.dtype(), batch.device()});
}

Tensors in_a_loop(int64_t count, const std::function<Tensors(int64_t)>& step) {
  const Span span(TraceEvent::Kind::op, "vmap_loop", current_caller());
  std::vector<Tensors> columns;
  for (int64_t sample = 0; sample < std::max<int64_t>(count, 1); ++sample) {
    const Tensors results = step(sample);
    if (sample == 0) columns.resize(results.size());
    if (results.size() != columns.size())
      fail("vmap needs as many results from each sample, but got {} and {}", columns.size(), results.size());
    for (size_t i = 0; i < results.size(); ++i) {
      if (!results[i].defined()) continue;
      if (!columns[i].empty() && results[i].shape() != columns[i][0].shape())
        fail(
            "vmap needs one shape for all samples, but the result has shape {} in sample 0 and {} in sample {}; keep "
            "the "
            "shape fixed, with where() or a mask, or use a loop",
            columns[i][0].shape(), results[i].shape(), sample);
      columns[i].push_back(results[i]);
    }
  }
  Tensors stacks;
  for (const Tensors& column : columns) stacks.push_back(column.empty() ? Tensor() : stack(column).narrow(0, 0, count));
  return stacks;
}

Tensors sample_by_sample(Level& level, const TensorsFunction& f, const Tensors& inputs) {
  const Tensors values = values_of(level, inputs);
  Tensors results = in_a_loop(level.size, [&](int64_t sample) {
    Tensors given = inputs;
    for (size_t i = 0; i < given.size(); ++i) {
      if (is_of(level, inputs[i])) given[i] = sample_of(values[i], sample);
    }
    return f(given);
  });
  for (Tensor& result : results) {
    if (result.defined()) result = batched(level, result);
  }
  return results;
}

}  // namespace inlay::core
