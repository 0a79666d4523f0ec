// Note [Dense reads]. This is Note [Under a mask] for jvp. A large t[mask] is a proxy that keeps a lazy copy of all of
// t, and the mask beside it. Elementwise ops add steps to that copy's value and tangent, which a sum, a mean or a write
// under an equal mask takes as they are. Anything else settles the read, which gathers it.
//
// A read of a plain tensor stays a Lazy, since it may outlive the transform. It joins in when it meets such a proxy.
#include "autograd/record.h"
#include "inlay/elementwise.h"
#include "lazy/formula.h"
#include "lazy/threshold.h"
#include "ops/for_proxies.h"
#include "ops/fused/under_mask.h"
#include "ops/reduction/scaling.h"
#include "transforms/rules.h"
#include "transforms/variables.h"

namespace inlay::core {
namespace {

bool is_dense_read(const Tensor& t) { return is_ragged(t) && proxy_of(proxy_of(t)->mask) == nullptr; }

Packed packed_whole(const Tensor& mask) { return {mask, mask.shape(), {0, impl(mask).rank()}, mask.device()}; }

// Where few cells are set, it costs less to gather them than to work on all.
bool is_sparse(const Tensor& mask) { return can_peek(mask) && packed_whole(mask).count() * 8 < mask.numel(); }

Tensor as_dense_read(const DenseRead& read) {
  const Proxy* cells = proxy_of(read.values);
  if (cells == nullptr) return lazy_read(read.values, read.mask);
  return with_proxy({.level = cells->level, .value = read.values, .mask = read.mask}, {read.values.numel()},
                    impl(read.values));
}

std::optional<DenseRead> dense_parts_of(const Tensor& t) {
  if (is_pending_read(t)) {
    const AtLevel plain(nullptr);
    return take_dense(t);
  }
  if (!is_dense_read(t)) return std::nullopt;
  const Proxy& read = *proxy_of(t);
  // DetectAnomaly may have begun since the read, and must not see the cells that are left out.
  if (!is_simple(read.value) || !may_be_lazy(read.mask.numel())) return std::nullopt;
  return DenseRead{read.value, read.mask};
}

// Two that were computed apart may be equal all the same.
bool pick_the_same(const Tensor& a, const Tensor& b) {
  if (a.shape() != b.shape() || a.device() != b.device()) return false;
  return Formula::are_the_same(impl(a), impl(b)) || is_known_clear(a != b);
}

Tensors on_all_cells(const Invocation& call) {
  Tensors cells = call.tensors();
  Tensor mask;
  for (Tensor& t : cells) {
    if (!t.defined()) continue;
    if (!is_pending_read(t) && !is_ragged(t)) {
      if (t.dim() > 0 || !is_simple(t)) return {};
      continue;
    }
    const std::optional<DenseRead> read = dense_parts_of(t);
    if (!read || (mask.defined() && !pick_the_same(mask, read->mask))) return {};
    mask = read->mask;
    t = read->values;
  }
  if (!mask.defined()) return {};
  Tensors results = call(cells);
  results[0] = as_dense_read({results[0], mask});
  return results;
}

// A linear map of the cells that are set, which is given their value and their tangent in turn.
Tensor of_set_cells(const Tensor& cells, const std::function<Tensor(const Tensor&)>& map) {
  Level& level = *innermost_level({cells});
  const AtLevel plain(nullptr);
  const Tensor value = map(value_of(level, cells));
  const Tangent tangent = live_tangent_of(level, cells);
  return dual_result(level, value, mapped_tangent([&](const Tensors& in) { return map(in[0]); }, {&tangent, 1}));
}

Tensors sum_of_cells(const Invocation& call) {
  if (thread_state.is_unrecorded) return {};
  const std::optional<DenseRead> read = dense_parts_of(call.tensors()[0]);
  if (!read) return {};
  const auto sum = [&](const Tensor& part) { return call.first_result({lazy_read(part, read->mask)}); };
  return {of_set_cells(read->values, sum)};
}

Tensor after_update(std::optional<Arithmetic> kind, const Tensor& old, const Tensor& given) {
  if (!kind) return given;
  switch (*kind) {
    case Arithmetic::add: return old + given;
    case Arithmetic::sub: return old - given;
    case Arithmetic::mul: return old * given;
    case Arithmetic::div: break;
  }
  return old / given;
}

}  // namespace

void settle_dense_read(const Tensor& t) {
  if (!is_dense_read(t)) return;
  const Override with_its_tangent(thread_state.is_unrecorded, false);
  const Proxy& read = *proxy_of(t);
  const Packed packed = packed_whole(read.mask);
  rebind(impl(t), of_set_cells(read.value, [&](const Tensor& part) { return select_all(part, packed); }));
}

Tensor dense_read(const Tensor& view, const Tensor& mask) {
  const bool is_large = should_be_lazy(impl(view).shape(), view.dtype(), view.device(), {});
  if (!is_large || mask.dim() != view.dim() || mask.device() != view.device()) return {};
  if (thread_state.is_unrecorded || !is_simple(view) || is_sparse(mask)) return {};
  return as_dense_read({view.clone(), lazy_clone(mask)});
}

bool write_dense_read(std::optional<Arithmetic> kind, const Tensor& view, const Tensor& mask, const Operand& value) {
  if (!mask.defined() || has_proxy(mask) || mask.dim() != view.dim() || thread_state.is_unrecorded) return false;
  if (!value.tensor().defined() || value.tensor().dtype() != view.dtype() || !is_differentiable(view.dtype()))
    return false;
  const Scope scope("index_put_", value.caller());
  const std::optional<DenseRead> read = dense_parts_of(value.tensor());
  if (!read || !pick_the_same(read->mask, mask)) return false;
  view.masked_fill_(read->mask, after_update(kind, view, read->values));
  return true;
}

Tensors by_dense_rule(const Invocation& call) {
  const Tensors& in = call.tensors();
  const auto is_plain = [](const Tensor& t) { return is_pending_read(t) || proxy_of(t) == nullptr; };
  if (std::ranges::all_of(in, is_plain)) {
    const AtLevel plain(nullptr);
    return call.as_given();
  }
  if (call.op().writes || call.op().checks_values) return {};
  if (call.op().kind == OpKind::elementwise) return on_all_cells(call);
  return is_among(call.name(), {"sum", "mean"}) ? sum_of_cells(call) : Tensors();
}

}  // namespace inlay::core
