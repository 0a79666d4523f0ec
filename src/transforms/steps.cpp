// Both rules of each step that ops/for_proxies.h declares, but for those of ragged reads.
#include "inlay/creation.h"
#include "ops/composing.h"
#include "ops/elementwise/absorbing.h"
#include "ops/for_proxies.h"
#include "ops/reduction/scaling.h"
#include "transforms/rules.h"

namespace inlay::core {
namespace {

Tensor tensor_in(Input input) { return input.tensor != nullptr ? handle_of(*input.tensor) : Tensor(); }

Tensors call_elementwise(void (*function)(), Arguments arguments, Caller /*caller*/) {
  const auto op = reinterpret_cast<Elementwise>(function);
  return {op(*arguments[0].tensor(), *arguments[1].as<Operand>())};
}

// As in a backward pass, a row or a column of zeros in a constant absorbs even what is not finite.
Tangent times_constant(const Bilinear& multiply, Factor a, Factor b) {
  const bool is_left = a.tangent.defined();
  Tangent& moving = is_left ? a.tangent : b.tangent;
  const Tensor& constant = is_left ? b.value : a.value;
  if (can_peek(underlying(constant))) {
    Tangent plain = tangent_of_bilinear(multiply, a, b);
    if (is_known_finite(plain.change)) return plain;
  }
  const int summed = is_left ? -2 : -1;
  const int kept = is_left ? -1 : -2;
  moving.change = finite_unless_used(moving.change, constant.any(kept, true).transpose());
  const Tangent found = tangent_of_bilinear(multiply, a, b);
  const Tensor is_reached = constant.any(summed, true);
  return {finite_unless_used(found.change, is_reached), live_in_both(found.live, is_reached)};
}

Tensor product_with_tangent(Level& level, const Product& multiply, const Tensors& in) {
  const Tensors values = values_of(level, in);
  const Tensor y = multiply(values[0], values[1], values[2]);
  // Where all of a factor's elements are the same, one of its rows or columns stands for all.
  const auto factor = [&](size_t place) {
    Shape uniform = values[place].shape();
    uniform[uniform.size() - 2 + place] = 1;
    return Factor{values[place], live_tangent_of(level, in[place]), uniform};
  };
  const auto without_bias = [&](const Tensor& a, const Tensor& b) { return multiply(a, b, {}); };
  const Factor a = factor(0);
  const Factor b = factor(1);
  const bool has_constant = a.tangent.defined() != b.tangent.defined();
  const Tangent total = has_constant ? times_constant(without_bias, a, b) : tangent_of_bilinear(without_bias, a, b);
  const Tangent of_bias = live_tangent_of(level, in[2]);
  return dual_result(level, y, total + of_bias, {&of_bias, 1});
}

Tensor batched_product(Level& level, const Product& multiply, const Tensor& a, const Tensor& b) {
  // One matrix times a column from each sample is one product of matrices.
  if (!is_of(level, a) && a.dim() == 2 && b.dim() == 2 && b.size(1) == 1)
    return batched(level, multiply(value_of(level, b).squeeze(2), a.transpose(), {}).unsqueeze(2));
  const int rank = std::max(impl(a).rank(), impl(b).rank());
  return batched(level, multiply(lined_up(level, a, rank), lined_up(level, b, rank), {}));
}

// It takes from the mask too, since a probe would be a pass over all of x.
Tensor take_with_tangent(Level& level, const Tensor& x, const Positions& positions) {
  const Under under(level);
  Tensor value = take(value_of(level, x), positions);
  Tangent tangent = live_tangent_of(level, x);
  if (!tangent.defined()) return value;
  tangent.change = take(tangent.change, positions);
  if (tangent.live.defined())
    tangent.live = is_known_nonzero(tangent.change) ? Tensor() : take(tangent.live.expand(x.shape()), positions);
  return dual_result(level, value, tangent);
}

// The batch axis of the dense tensor stands just before the picked ones, and is picked from as well.
Positions across_samples(const Level& level, const Positions& positions, const Shape& dense) {
  const auto [first, count] = positions.axes;
  const Tensor list = value_of(level, positions.list);
  const Tensor starts = counting(level.size, list) * product(subshape(dense, first, first + count));
  const Tensor moved = list + starts.reshape(joined({level.size}, repeated(1, impl(list).rank() - 1)));
  return {moved.where(list >= 0, list), {first, count + 1}};  // -1 is a GPU's mark for a fault
}

Positions behind_axes(Positions positions, int count) {
  positions.axes.first += count;
  return positions;
}

// A value that broadcasts to a sample's list of cells, for a batch of such lists.
Operand for_each_list(const Level& level, Input values, int rank) {
  return values.tensor != nullptr ? Operand(lined_up(level, tensor_in(values), rank)) : values.operand();
}

}  // namespace

Tensor elementwise_of_proxies(Elementwise op, const Tensor& a, const Operand& b) {
  static constexpr OpInfo info = {"step", OpKind::elementwise, "a b", false, false};
  const TensorRef first = a;
  const Argument arguments[] = {first, b};
  return run_by_rule(info, arguments, {call_elementwise, reinterpret_cast<void (*)()>(op)}, current_caller())[0];
}

Tensor linear_step_of_proxy(const Tensor& x, const LinearStep& step) {
  Level& level = *innermost_level({x});
  const Under under(level);
  if (level.is_vmap()) return batched(level, step(value_of(level, x), 1));
  const Tangent tangent = live_tangent_of(level, x);
  Tensor value = step(value_of(level, x), 0);
  if (!tangent.defined() || !is_differentiable(value.dtype())) return value;
  const auto map = [&](const Tensors& changes) { return step(changes[0], 0); };
  return dual_result(level, value, mapped_tangent(map, {&tangent, 1}, {.masks_out = false}));
}

Tensor matrix_step_of_proxies(const Tensor& a, const Tensor& b, const MatrixStep& step) {
  Level& level = *innermost_level({a, b});
  const Under under(level);
  if (!level.is_vmap())
    return by_gradient_rule(level, [&](const Tensors& in) { return detail::as_list(step(in[0], in[1])); }, {a, b})[0];
  const int rank = std::max(impl(a).rank(), impl(b).rank());
  return batched(level, step(lined_up(level, a, rank), lined_up(level, b, rank)));
}

Tensor product_of_proxies(const Product& multiply, const Tensor& a, const Tensor& b, const Tensor& bias) {
  Level& level = *innermost_level({a, b, bias});
  if (level.is_vmap() && bias.defined()) return multiply(a, b, {}) + bias;
  const Under under(level);
  return level.is_vmap() ? batched_product(level, multiply, a, b) : product_with_tangent(level, multiply, {a, b, bias});
}

void write_proxy_where(const Tensor& target, const Tensor& mask, const MaskedWrite& write,
                       const MaskedWrite& of_tangent, bool masks_out) {
  Level& level = *innermost_level({target, mask});
  const Under under(level);
  prepare_target(level, target);
  write(value_of(level, target), lined_up(level, mask, impl(target).rank()));
  const Tensor tangent = level.is_vmap() ? Tensor() : tangent_of(level, target);
  if (!tangent.defined() || !of_tangent) return;
  of_tangent(tangent, mask);
  if (masks_out && target.dtype() == proxy_of(target)->value.dtype())
    writable_live_mask(level, target).masked_fill_(mask, false);
}

Positions locate_by_proxies(std::span<const IndexAlong> indices, kernels::PickedAxes axes, Device device) {
  Tensors tensors;
  int rank = 0;
  for (const IndexAlong& along : indices) tensors.push_back(along.index);
  Level& level = *innermost_level(tensors);
  for (const Tensor& index : tensors) {
    if (!is_integer(index.dtype())) fail<IndexError>("an index must have an integer dtype, not {}", index.dtype());
    rank = std::max(rank, impl(index).rank());
  }
  const Under under(level);
  std::vector<IndexAlong> batches(indices.begin(), indices.end());
  for (IndexAlong& along : batches) along.index = lined_up(level, along.index, rank);
  return {batched(level, locate(batches, axes, device).snapshot().list), axes};
}

Tensor take_from_proxy(const Tensor& x, const Positions& positions) {
  Level& level = *innermost_level({x, positions.list});
  if (!level.is_vmap()) return take_with_tangent(level, x, positions);
  if (!is_of(level, positions.list)) {
    return linear_step_of_proxy(
        x, [&](const Tensor& part, int batch_axes) { return take(part, behind_axes(positions, batch_axes)); });
  }
  const Under under(level);
  const Tensor dense = value_of(level, x);
  const int first = positions.axes.first;
  const Tensor out = is_of(level, x) ? take(dense.movedim(0, first), across_samples(level, positions, x.shape()))
                                     : take(x, Positions{value_of(level, positions.list).contiguous(), positions.axes});
  return batched(level, out.movedim(first, 0));
}

void put_into_proxy(const Tensor& target, const Positions& positions, Input values, bool accumulate) {
  Level& level = *innermost_level({target, positions.list, tensor_in(values)});
  const Under under(level);
  const Positions fixed = positions.snapshot();  // the list may be a part of the target
  if (!level.is_vmap()) {
    write_with_tangent(level, target, values.operand(), accumulate,
                       [&](const Tensor& part, const Operand& value) { put(part, fixed, value, accumulate); });
    return;
  }
  prepare_target(level, target);
  const int rank = rank_of(fixed.compact_shape(target.shape()));
  Operand lists = for_each_list(level, values, rank);
  if (!is_of(level, fixed.list)) {
    put(value_of(level, target), behind_axes(fixed, 1), lists, accumulate);
    return;
  }
  const int first = fixed.axes.first;
  if (Input(lists).tensor != nullptr && lists.tensor().dim() > 0)
    lists = lists.tensor().reshape(padded_to(lists.tensor().shape(), rank + 1)).movedim(0, first);
  put(value_of(level, target).movedim(0, first), across_samples(level, fixed, target.shape()),
      lists.is_number() ? lists : Operand(lists.tensor().to(target.device())), accumulate);
}

void merge_into_proxy(const Tensor& target, const Packed& packed, Input values, int64_t entries) {
  Level& level = *innermost_level({target, tensor_in(values)});
  const Under under(level);
  if (!level.is_vmap()) {
    write_with_tangent(level, target, values.operand(), false,
                       [&](const Tensor& part, const Operand& value) { merge_into(part, packed, value, entries); });
    return;
  }
  prepare_target(level, target);
  const int rank = rank_of(packed.compact_shape(target.shape(), entries));
  merge_into(value_of(level, target), packed.behind_axes(1), for_each_list(level, values, rank), entries);
}

Tensor set_positions_of_proxy(const Tensor& mask) {
  Level& level = *innermost_level({mask});
  const int64_t length = mask.numel();
  const Tensor counts = underlying(mask.sum());
  const Under under(level);
  if (counts.numel() == 0 || length == 0) return batched(level, zeros({level.size, 0}, {int64, mask.device()}));
  const auto fewest = counts.amin().item<int64_t>();
  const auto most = counts.amax().item<int64_t>();
  if (fewest != most)
    fail(
        "vmap needs one shape for all samples, but a mask selects {} in one and {} in another; use where(), or give "
        "t[mask] only to elementwise ops, a reduction, or a write under the same mask",
        fewest, most);
  return batched(level, (set_positions(value_of(level, mask)) % length).reshape({level.size, most}));
}

}  // namespace inlay::core
