#include "indexing/routes.h"

#include <algorithm>

#include "inlay/creation.h"
#include "ops/copy.h"
#include "ops/masked_fill.h"
#include "ops/packed.h"

namespace inlay {
namespace core {
namespace {

Packed pack(const Subscript& s) { return {s.mask, impl(s.mask).shape(), s.axes(), impl(s.mask).device()}; }

int inner_rank(const Subscript& s) { return impl(s.view).rank() - s.axes().first - s.axes().count; }

// A value's shape without the leading 1s that take it past `rank`.
Shape stripped(const Shape& shape, int rank) {
  int first = 0;
  while (rank_of(shape) - first > rank && shape[first] == 1) ++first;
  return subshape(shape, first, rank_of(shape));
}

[[noreturn]] void fail_to_broadcast(const Shape& given, const Shape& picked) {
  fail<IndexError>("the value's shape, {}, does not broadcast to that of the subscript, {}", given, picked);
}

Tensor handle_of(Input value) { return Handle::wrap(Ref<Impl>(value.tensor)); }

// Calls write(value) with a value that broadcasts to `picked`.
template <class Write>
void with_aligned(Input value, const Shape& picked, const Write& write) {
  if (broadcasts_to(value.shape(), picked)) return write(value);
  const Shape shape = stripped(value.shape(), rank_of(picked));
  if (!broadcasts_to(shape, picked)) fail_to_broadcast(value.shape(), picked);
  write(handle_of(value).reshape(shape));
}

bool is_lined_up(const Subscript& s) { return inner_rank(s) == 0 && impl(s.mask).device() == impl(s.view).device(); }

// The mask on the view's device, with an axis of size 1 for each that follows it in the view.
Tensor lined_up_mask(const Subscript& s) {
  if (is_lined_up(s)) return s.mask;
  Array mask = impl(s.mask);
  if (mask.device() != s.view.device()) mask = mask.copy(bool_, s.view.device());
  for (int i = 0; i < inner_rank(s); ++i) mask.layout.add_axis(1, 1);
  return wrap(std::move(mask));
}

// The size of the value's axis for the positions that a lone mask selects.
int64_t entries_in(Input value, const Subscript& s) {
  const int selected = rank_of(value.shape()) - 1 - inner_rank(s);
  return selected >= 0 ? value.shape()[selected] : 1;
}

// The mask route. If every selected position gets the same value, there is no need to count them: the assignment is
// masked_fill_, with the mask and the value unsqueezed to line up with the view.
bool masked_fill_dispatching(const Subscript& s, Input value, Caller caller) {
  if (!s.mask.defined() || entries_in(value, s) != 1) return false;
  const auto fill = [&](const Shape& shape) {
    if (!broadcasts_to(shape, impl(s.view).shape())) return false;
    const Scope scope("masked_fill_", caller);
    shape == value.shape() && is_lined_up(s)
        ? fill_where(s.view, s.mask, value)
        : fill_where(s.view, lined_up_mask(s), shape == value.shape() ? value : handle_of(value).reshape(shape));
    return true;
  };
  if (rank_of(value.shape()) <= inner_rank(s)) return fill(value.shape());
  const Shape shape = stripped(value.shape(), s.axes().first + 1 + inner_rank(s));
  const int selected = rank_of(shape) - 1 - inner_rank(s);
  return selected <= s.axes().first && fill(splice(shape, selected, 1, repeated(1, s.axes().count)));
}

// A lone mask takes its count from the value, so that a GPU can check it without a wait.
void scatter_under_mask(const Subscript& s, Input value) {
  const Shape &given = value.shape(), &dense = impl(s.view).shape();
  const int64_t entries = entries_in(value, s);
  const Packed packed = pack(s);
  const Shape picked = packed.compact_shape(dense, entries);
  if (given != picked && !broadcasts_to(stripped(given, rank_of(picked)), picked) && !is_meta(s.mask.device()))
    fail_to_broadcast(given, packed.compact_shape(dense, packed.count()));
  with_aligned(value, picked, [&](Input values) {
    packed.require_count(entries, kernels::Fault::Kind::wrong_value_count);
    merge_into(s.view, packed, values, entries);
  });
}

void put_at_positions(const Subscript& s, Input value, bool accumulate) {
  with_aligned(value, s.positions.compact_shape(impl(s.view).shape()),
               [&](Input values) { put(s.view, s.positions, values, accumulate); });
}

Input value_for(const Tensor& view, const Operand& operand, Caller caller) {
  if (operand.is_number()) return operand.number();
  const Scope scope("assignment", caller, untraced);
  require_device(operand, impl(view).device());
  return operand;
}

// Reads the cells, lets `change` apply `value` to that copy, and writes it back.
template <class Change>
void modify(const Subscript& s, const Operand& value, const Change& change) {
  if (!s.mask.defined()) {
    const Tensor cells = take(s.view, s.positions);
    change(cells);
    return put(s.view, s.positions, cells, false);
  }
  const Packed packed = pack(s);
  // The target keeps its shape whatever the count, so meta need not know it.
  const int64_t count = is_meta(s.mask.device()) ? entries_in(value, s) : packed.count();
  const Tensor cells = select(s.view, packed, count);
  change(cells);
  merge_into(s.view, packed, cells, count);
}

void accumulate_into(const Subscript& s, const Operand& value) {
  require_device(value, s.view.device());
  if (s.positions.list.defined()) return put_at_positions(s, value, true);
  // A mask or a view names no cell twice.
  const Tensor stored =
      value.is_number() ? full({}, value.number(), {s.view.dtype()}) : value.tensor().to(s.view.dtype());
  const auto add = [&](const Tensor& cells) {
    with_aligned(stored, cells.shape(), [&](Input terms) { cells += handle_of(terms); });
  };
  s.is_basic() ? add(s.view) : modify(s, stored, add);
}

}  // namespace

Tensor read(const Subscript& subscript, Caller caller) {
  const Scope scope(subscript.mask.defined() ? "masked_select" : "index", caller);
  if (!subscript.mask.defined()) return take(subscript.view, subscript.positions);
  const Packed packed = pack(subscript);
  return select(subscript.view, packed, packed.count());
}

void assign(const Tensor& view, const Operand& operand, Caller caller) {
  const Input value = value_for(view, operand, caller);
  const Scope scope(value.number != nullptr ? "fill_" : "copy_", caller);
  with_aligned(value, impl(view).shape(), [&](Input aligned) { overwrite(view, aligned); });
}

void assign(const Subscript& subscript, const Operand& operand, Caller caller) {
  if (subscript.is_basic()) return assign(subscript.view, operand, caller);
  const Input value = value_for(subscript.view, operand, caller);
  if (masked_fill_dispatching(subscript, value, caller)) return;
  const Scope scope("index_put_", caller);
  subscript.mask.defined() ? scatter_under_mask(subscript, value) : put_at_positions(subscript, value, false);
}

void update(Arithmetic kind, const Subscript& subscript, const Operand& value, Caller caller) {
  if (subscript.mask.defined() && value.is_number()) {
    constexpr const char* names[] = {"masked_add_", "masked_sub_", "masked_mul_", "masked_div_"};
    const Scope scope(names[static_cast<int>(kind)], caller);
    return masked_update(kind, subscript.view, lined_up_mask(subscript), value.number());
  }
  const Scope scope("index_put_", caller);
  modify(subscript, value, [&](const Tensor& cells) { update(kind, cells, value); });
}

}  // namespace core

using namespace core;

Tensor Tensor::index_put_(const Key& key, const Operand& value, bool accumulate) const {
  const Scope scope("index_put_", key.caller());
  const Subscript subscript = plan_subscript(*this, key);
  if (subscript.of_expanded) fail_expanded_target();
  accumulate ? accumulate_into(subscript, value) : assign(subscript, value, key.caller());
  return *this;
}

Tensor Tensor::index_put(const Key& key, const Operand& value, bool accumulate) const {
  const Scope scope("index_put", key.caller());
  return clone().index_put_(key, value, accumulate);
}

}  // namespace inlay
