// Note [Ragged reads]. Within vmap, t[mask] has another length in each sample. So it keeps a place for every cell, and
// the mask beside them. An op that treats the cells apart runs on all of them, a reduction first makes the others
// neutral, and a write under an equal mask is a masked fill. That is done before any level is taken off, so no other
// rule meets such a read. For anything else the read is settled: gathered, if every sample has as many cells.
#include <cmath>

#include "inlay/creation.h"
#include "inlay/elementwise.h"
#include "ops/composing.h"
#include "ops/for_proxies.h"
#include "transforms/rules.h"

namespace inlay::core {
namespace {

struct Ragged {
  explicit Ragged(const Tensor& t)
      : cells(proxy_of(t)->value), mask(proxy_of(t)->mask), axis(proxy_of(t)->ragged_axis) {}

  // Counting the ragged axis, which is 1 if it is the last.
  int from_end() const { return impl(cells).rank() - axis; }
  // The mask, such that it broadcasts to the cells.
  Tensor kept() const { return mask.reshape(joined(mask.shape(), repeated(1, from_end() - 1))); }
  Tensor filled(const Scalar& neutral) const { return cells.masked_fill(~kept(), neutral); }

  Tensor cells;
  Tensor mask;  // of one axis, and never written
  int axis;
};

Tensor as_ragged(const Tensor& cells, const Tensor& mask, int axis) {
  return with_proxy({.level = proxy_of(mask)->level, .value = cells, .mask = mask, .ragged_axis = axis}, cells.shape(),
                    impl(cells));
}

Tensors all_as_ragged(Tensors results, const Tensor& mask, int axis) {
  for (Tensor& result : results) result = as_ragged(result, mask, axis);
  return results;
}

bool are_equal_masks(const Tensor& a, const Tensor& b) {
  return &impl(a) == &impl(b) || (a.shape() == b.shape() && !is_set_anywhere(a != b));
}

bool differs_in_length(const Tensor& t) { return is_ragged(t) && proxy_of(proxy_of(t)->mask) != nullptr; }

Tensor with_axes_after(const Tensor& mask, int count) { return mask.reshape(joined(mask.shape(), repeated(1, count))); }

// Its tensors are reads under one mask, or are the same for every cell.
Tensors cell_by_cell(const Invocation& call) {
  const Tensors& in = call.tensors();
  if (call.op().writes && !is_ragged(in[0])) return {};
  const Ragged first(*std::ranges::find_if(in, is_ragged));
  Tensors cells = in;
  for (size_t i = 0; i < in.size(); ++i) {
    if (is_ragged(in[i])) {
      const Ragged other(in[i]);
      if (other.from_end() != first.from_end() || !are_equal_masks(other.mask, first.mask)) return {};
      const bool may_be_refused = call.op().checks_values && i > 0 && !is_floating_point(other.cells.dtype());
      cells[i] = may_be_refused ? other.filled(1) : other.cells;
    } else if (in[i].defined() && in[i].dim() >= first.from_end() && in[i].size(-first.from_end()) != 1) {
      return {};
    }
  }
  const Tensor out = call.first_result(cells);
  if (call.op().writes || &impl(out) == &impl(first.cells)) return {in[0]};
  return {as_ragged(out, first.mask, impl(out).rank() - first.from_end())};
}

Tensors loss_of_cells(const Invocation& call, LossReduction reduction) {
  Tensors losses = cell_by_cell(call.with("reduction", LossReduction::none));
  if (losses.empty() || reduction == LossReduction::none) return losses;
  return {reduction == LossReduction::sum ? losses[0].sum() : losses[0].mean()};
}

// What no element of that dtype goes beyond.
Scalar end_of_range(DType dtype, bool is_upper) {
  if (is_floating_point(dtype)) return is_upper ? INFINITY : -INFINITY;
  return is_upper ? range_of(dtype).high : range_of(dtype).low;
}

// A reduction over the ragged axis, among others.
class RaggedReduction {
 public:
  RaggedReduction(const Invocation& call, const Shape& axes) : call_(call), read_(call.tensors()[0]), axes_(axes) {}

  Tensors operator()() const {
    const std::string_view name = call_.name();
    const DType dtype = read_.cells.dtype();
    if (is_among(name, {"sum", "nansum", "count_nonzero", "any"})) return over(0);
    if (is_among(name, {"prod", "all"})) return over(1);
    if (is_among(name, {"amax", "max", "argmax"})) return extreme(false);
    if (is_among(name, {"amin", "min", "argmin"})) return extreme(true);
    if (is_among(name, {"norm", "vector_norm"})) return *call_.find<double>("p") >= 0 ? over(0) : Tensors();
    if (!is_differentiable(dtype)) return {};
    if (name == "mean") return {mean_of(read_.cells, keeps_axes()).to(dtype)};
    if (is_among(name, {"var", "std"})) return spread();
    if (is_complex(dtype)) return {};
    if (name == "logsumexp") return over(-INFINITY);
    if (is_among(name, {"nanmean", "nanquantile"})) return over(NAN);
    if (name == "quantile") return quantile();
    return {};
  }

 private:
  bool keeps_axes() const {
    const auto* options = call_.find<VarOptions>("options");
    return options != nullptr ? options->keepdim : *call_.find<bool>("keepdim");
  }
  Tensors over(const Scalar& neutral) const {
    Tensors given = call_.tensors();
    given[0] = read_.filled(neutral);
    return call_(given);
  }
  Tensor count() const {
    int64_t others = 1;
    for (const int64_t axis : axes_) others *= axis == read_.axis ? 1 : read_.cells.size(axis);
    return read_.mask.sum() * others;
  }
  Tensor sum_of(const Tensor& terms, bool keepdim) const {
    return widened(terms).masked_fill(~read_.kept(), 0).sum(axes_, keepdim);
  }
  Tensor mean_of(const Tensor& terms, bool keepdim) const { return sum_of(terms, keepdim) / count(); }

  Tensors spread() const {
    const Tensor offsets = widened(read_.cells) - mean_of(read_.cells, true);
    const Tensor freedom = (count().to(float64) - call_.find<VarOptions>("options")->correction.real()).clamp_min(0);
    const DType dtype = real_dtype(read_.cells.dtype());
    if (call_.name() == "var") return {(sum_of((offsets * offsets.conj()).real(), keeps_axes()) / freedom).to(dtype)};
    const Tensor length = offsets.masked_fill(~read_.kept(), 0).norm(2, axes_, keeps_axes());
    return {(length / freedom.to(length.dtype()).sqrt()).to(dtype)};
  }

  Tensors quantile() const {
    const Tensor of_numbers = read_.filled(NAN).nanquantile(call_.operand(1, {}), axes_, keeps_axes(),
                                                            *call_.find<std::string_view>("interpolation"));
    return {of_numbers.masked_fill(read_.filled(0).isnan().any(axes_, keeps_axes()), NAN)};
  }

  Tensors extreme(bool is_least) const {
    const bool gives_places = !is_among(call_.name(), {"amax", "amin"});
    const DType dtype = read_.cells.dtype();
    if (is_complex(dtype) || is_storage_only(dtype) || (gives_places && axes_.size() > 1)) return {};
    require_none(~read_.mask.any(),
                 "there is nothing to choose from: within vmap, the mask of sample {} selects nothing");
    Tensors results = over(end_of_range(dtype, is_least));
    // A cell that is left out wins only if all are equal, and then the first of the others is right.
    if (gives_places) results.back() = (read_.mask.cumsum(0) - 1).clamp_min(0).take(results.back());
    return results;
  }

  const Invocation& call_;
  Ragged read_;
  Axes axes_;
};

Tensors along_axes(const Invocation& call, const Shape& axes) {
  const Ragged read(call.tensors()[0]);
  Tensors given = call.tensors();
  if (std::ranges::count(axes, read.axis) == 0) {
    given[0] = read.cells;
    const Tensors results = call(given);
    const auto before = std::ranges::count_if(axes, [&](int64_t axis) { return axis < read.axis; });
    const bool drops_axes = results[0].dim() < read.cells.dim();
    return all_as_ragged(results, read.mask, read.axis - static_cast<int>(drops_axes ? before : 0));
  }
  if (call.op().kind == OpKind::reduction) return RaggedReduction(call, axes)();
  const bool is_softmax = is_among(call.name(), {"softmax", "log_softmax"}) && is_floating_point(read.cells.dtype());
  if (!is_softmax && !is_among(call.name(), {"cumsum", "cumprod"})) return {};
  given[0] = is_softmax ? read.filled(-INFINITY) : read.filled(call.name() == "cumsum" ? 0 : 1);
  return all_as_ragged(call(given), read.mask, read.axis);
}

// A view of a read's cells, as a read; undefined unless one of its axes is the whole of the ragged one.
Tensor ragged_view(const Ragged& read, const Tensor& view) {
  const Layout& before = impl(read.cells).layout;
  const Layout& after = impl(view).layout;
  if (before.shape[read.axis] < 2 || before.numel() == 0) return {};  // its stride would not tell it from others
  for (int axis = 0; axis < after.rank(); ++axis) {
    if (after.shape[axis] == before.shape[read.axis] && after.strides[axis] == before.strides[read.axis])
      return as_ragged(view, read.mask, axis);
  }
  return {};
}

// A reduction that takes no axes.
Tensors over_all_cells(std::string_view name, const Tensor& t) {
  if (name == "max") return {t.amax()};
  if (name == "min") return {t.amin()};
  if (!is_among(name, {"median", "nanmedian"}) || !is_floating_point(t.dtype())) return {};
  const Tensor of_numbers = Ragged(t).filled(NAN).nanmedian();
  return {name == "median" ? of_numbers.masked_fill(t.isnan().any(), NAN) : of_numbers};
}

// An op on the last axes of its first tensor, which the ragged one is not among.
Tensors row_by_row(const Invocation& call, int last_axes) {
  Tensors given = call.tensors();
  const auto is_unfit = [](const Tensor& t) { return is_ragged(t) || (t.defined() && t.dim() > 2); };
  if (!is_ragged(given[0]) || std::any_of(given.begin() + 1, given.end(), is_unfit)) return {};
  const Ragged read(given[0]);
  if (read.from_end() <= last_axes) return {};
  given[0] = read.cells;
  return all_as_ragged(call(given), read.mask, read.axis);
}

}  // namespace

void settle(Input input) {
  const Proxy* proxy = proxy_of(input);
  if (proxy == nullptr || !proxy->mask.defined()) return;
  if (proxy_of(proxy->mask) == nullptr) {
    settle_dense_read(handle_of(*input.tensor));
    return;
  }
  const EnableGrad with_its_history;
  const Override with_its_tangent(thread_state.is_unrecorded, false);
  const Positions positions = {set_positions(proxy->mask), {proxy->ragged_axis, 1}};
  rebind(*input.tensor, take(proxy->value, positions));
  proxy_of(input)->is_settled = true;
}

// The cells that are left out hold 1, at which few functions are singular.
Tensor ragged_read(const Tensor& view, const Tensor& mask, kernels::PickedAxes axes) {
  const Tensor kept = mask.to(view.device()).clone().reshape({mask.numel()});
  const Tensor cells = view.reshape(splice(view.shape(), axes.first, axes.count, kept.shape()));
  const Tensor is_left_out = ~with_axes_after(kept, impl(cells).rank() - axes.first - 1);
  return as_ragged(cells.masked_fill(is_left_out, 1), kept, axes.first);
}

Tensor ragged_subscript(const Tensor& t, const Key& key) {
  const auto is_advanced = [](const Index& index) {
    return Handle::kind(index) == Handle::IndexKind::tensor || Handle::kind(index) == Handle::IndexKind::boolean;
  };
  if (!differs_in_length(t) || std::ranges::any_of(key, is_advanced)) return {};
  const Ragged read(t);
  return ragged_view(read, read.cells[key]);
}

std::optional<DenseRead> ragged_pick(const Tensor& t, const Key& key) {
  if (!differs_in_length(t) || key.end() - key.begin() != 1 || !differs_in_length(Handle::tensor(*key.begin())))
    return std::nullopt;
  const Ragged read(t);
  const Ragged index(Handle::tensor(*key.begin()));
  const bool is_a_mask = index.cells.dtype() == bool_ && index.cells.dim() == 1;
  if (read.axis != 0 || !is_a_mask || !are_equal_masks(read.mask, index.mask)) return std::nullopt;
  return DenseRead{read.cells, read.mask & index.cells};
}

bool write_ragged(const Tensor& view, const Tensor& mask, kernels::PickedAxes axes, Input value) {
  if (value.tensor == nullptr || !differs_in_length(handle_of(*value.tensor))) return false;
  const Ragged read(handle_of(*value.tensor));
  const int inner_rank = impl(view).rank() - axes.first - axes.count;
  const Tensor kept = mask.to(view.device());
  if (read.from_end() != inner_rank + 1 || read.axis > axes.first) return false;
  if (!are_equal_masks(read.mask, kept.reshape({kept.numel()}))) return false;
  view.masked_fill_(with_axes_after(kept, inner_rank),
                    read.cells.reshape(splice(read.cells.shape(), read.axis, 1, mask.shape())));
  return true;
}

Tensors by_ragged_rule(const Invocation& call) {
  const std::string_view name = call.name();
  const Tensors& in = call.tensors();
  if (call.op().kind == OpKind::elementwise || is_a_copy(call) || name == "dropout") return cell_by_cell(call);
  if (call.op().kind == OpKind::creation && name.ends_with("_like")) return cell_by_cell(call);
  if (is_among(name, {"contiguous", "real"}) && !is_complex(in[0].dtype())) return {in[0]};
  if (name == "index_put_" && !is_ragged(in[0])) return call.run_own_code();
  if (is_among(name, {"mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss"}) && is_ragged(in[0]) && is_ragged(in[1])) {
    const LossReduction reduction = *call.find<LossReduction>("reduction");
    return is_among(reduction, {"none", "mean", "sum"}) ? loss_of_cells(call, reduction) : Tensors();
  }
  if (is_among(name, {"linear", "matmul", "mm", "mv"})) return row_by_row(call, 1);
  if (is_among(name, {"layer_norm", "rms_norm"})) return row_by_row(call, rank_of(*call.find<Shape>("shape")));
  if (name == "dot" && is_ragged(in[0]) && is_ragged(in[1]) && in[0].dim() == 1 && in[1].dim() == 1)
    return {(in[0] * in[1]).sum().to(in[0].dtype())};
  if (!is_ragged(in[0])) return {};
  if (name == "flatten" && in[0].dim() == 1) return {in[0]};
  if (is_among(name, {"unsqueeze", "select", "transpose", "t", "permute", "movedim"})) {
    const Ragged read(in[0]);
    const Tensor view = ragged_view(read, call.first_result({read.cells}));
    return view.defined() ? Tensors{view} : Tensors();
  }
  if (const std::optional<Shape> axes = working_axes(call)) return along_axes(call, *axes);
  return call.op().kind == OpKind::reduction ? over_all_cells(name, in[0]) : Tensors();
}

}  // namespace inlay::core
