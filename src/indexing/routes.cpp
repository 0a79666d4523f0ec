#include "indexing/routes.h"

#include <optional>

#include "autograd/node.h"
#include "inlay/creation.h"
#include "ops/declarations.h"
#include "ops/for_proxies.h"
#include "ops/masked/fill.h"
#include "ops/masked/packed.h"
#include "ops/movement/copy.h"

namespace inlay {
namespace core {
namespace {

Packed pack(const Subscript& s) { return {s.mask, impl(s.mask).shape(), s.axes(), impl(s.mask).device()}; }

int inner_rank(const Subscript& s) { return impl(s.view).rank() - s.axes().first - s.axes().count; }

// A value's shape without the leading 1s that take it past `rank`.
Shape stripped(const Shape& shape, int rank) {
  if (rank_of(shape) <= rank) return shape;
  int first = 0;
  while (rank_of(shape) - first > rank && shape[first] == 1) ++first;
  return subshape(shape, first, rank_of(shape));
}

[[noreturn]] void fail_to_broadcast(const Shape& given, const Shape& picked) {
  fail<IndexError>("the value's shape, {}, does not broadcast to that of the subscript, {}", given, picked);
}

// A value in the shape that a write needs. It is borrowed as it is if it has that shape already.
class Reshaped {
 public:
  Reshaped(Input value, const Shape& shape) : value_(value) {
    if (shape != value.shape()) view_ = handle_of(*value.tensor).reshape(shape);
  }
  operator Input() const { return view_.defined() ? Input(view_) : value_; }

 private:
  Input value_;
  Tensor view_;
};

// The value, such that it broadcasts to `picked`.
Reshaped aligned(Input value, const Shape& picked) {
  if (broadcasts_to(value.shape(), picked)) return {value, value.shape()};
  const Shape shape = stripped(value.shape(), rank_of(picked));
  if (!broadcasts_to(shape, picked)) fail_to_broadcast(value.shape(), picked);
  return {value, shape};
}

// The mask on the view's device, with an axis of size 1 for each that follows it in the view. It is borrowed as it is
// if it is so already.
class LinedUpMask {
 public:
  explicit LinedUpMask(const Subscript& s) : given_(s.mask) {
    const Device device = impl(s.view).device();
    if (inner_rank(s) == 0 && impl(s.mask).device() == device) return;
    Array mask = impl(s.mask);
    if (mask.device() != device) mask = mask.copy(bool_, device);
    for (int i = 0; i < inner_rank(s); ++i) mask.layout.add_axis(1, 1);
    changed_ = wrap(std::move(mask));
  }
  operator const Tensor&() const { return changed_.defined() ? changed_ : given_; }

 private:
  const Tensor& given_;
  Tensor changed_;
};

// The size of the value's axis for the positions that a lone mask selects.
int64_t entries_in(Input value, const Subscript& s) {
  const int selected = rank_of(value.shape()) - 1 - inner_rank(s);
  return selected >= 0 ? value.shape()[selected] : 1;
}

// If a lone mask gives every selected position the same value: that value's shape, unsqueezed to line up with the view.
std::optional<Shape> shape_for_fill(const Subscript& s, Input value) {
  if (entries_in(value, s) != 1) return std::nullopt;
  Shape shape = value.shape();
  if (rank_of(shape) > inner_rank(s)) {
    shape = stripped(shape, s.axes().first + 1 + inner_rank(s));
    const int entries_axis = rank_of(shape) - 1 - inner_rank(s);
    if (entries_axis > s.axes().first) return std::nullopt;
    shape = splice(shape, entries_axis, 1, repeated(1, s.axes().count));
  }
  if (!broadcasts_to(shape, impl(s.view).shape())) return std::nullopt;
  return shape;
}

void put_at_positions(const Subscript& s, Input value, bool accumulate) {
  put(s.view, s.positions, aligned(value, s.positions.compact_shape(impl(s.view).shape())), accumulate);
}

// It takes the count from the value, so that a GPU can check it without a wait.
void scatter_under_mask(const Subscript& s, Input value) {
  if (has_proxy(s.mask)) return put_at_positions({s.view, {}, {set_positions(s.mask), s.axes()}}, value, false);
  const Shape& dense = impl(s.view).shape();
  const int64_t entries = entries_in(value, s);
  const Packed packed = pack(s);
  const Shape picked = packed.compact_shape(dense, entries);
  const Shape shape = stripped(value.shape(), rank_of(picked));
  if (!broadcasts_to(shape, picked)) {
    const int64_t count = is_meta(s.mask.device()) ? entries : packed.count();
    fail_to_broadcast(value.shape(), packed.compact_shape(dense, count));
  }
  packed.require_count(entries, kernels::Fault::Kind::wrong_value_count);
  merge_into(s.view, packed, Reshaped(value, shape), entries);
}

void assign_under_mask(const Subscript& s, Input value, Caller caller) {
  if (value.number != nullptr) {
    const Scope scope("masked_fill_", caller);
    fill_where(s.view, LinedUpMask(s), value);
  } else if (const std::optional<Shape> shape = shape_for_fill(s, value)) {  // then there is no need to count the mask
    const Scope scope("masked_fill_", caller);
    fill_where(s.view, LinedUpMask(s), Reshaped(value, *shape));
  } else {
    const Scope scope("index_put_", caller);
    scatter_under_mask(s, value);
  }
}

Input value_for(const Tensor& view, const Operand& operand, Caller caller) {
  if (operand.is_number()) return operand.number();
  const Scope scope("assignment", caller, untraced);
  require_device(operand, impl(view).device());
  if (is_transforming()) settle(operand);
  return operand;
}

void accumulate_into(const Subscript& s, const Operand& value) {
  require_device(value, s.view.device());
  if (is_transforming() && !has_proxy(s.mask)) settle(value);
  if (s.positions.list.defined()) {
    put_at_positions(s, value, true);
    return;
  }
  require_storable(value, s.view.dtype());
  // A mask or a view names no cell twice.
  const Tensor stored =
      value.is_number() ? full({}, value.number(), {s.view.dtype()}) : value.tensor().to(s.view.dtype());
  const auto add = [&](const Tensor& cells) {
    const Reshaped terms = aligned(stored, cells.shape());
    cells += handle_of(*Input(terms).tensor);
  };
  if (s.is_basic()) {
    add(s.view);
  } else if (has_proxy(s.mask)) {  // the cells have no one shape to align with
    modify(s, stored, [&](const Tensor& cells) { cells += stored; });
  } else {
    modify(s, stored, add);
  }
}

}  // namespace

void modify(const Subscript& s, const Operand& value, const Change& change) {
  if (!s.mask.defined()) {
    const Tensor cells = take(s.view, s.positions);
    change(cells);
    put(s.view, s.positions, cells, false);
    return;
  }
  if (has_proxy(s.mask)) {
    const Tensor cells = ragged_read(s.view, s.mask, s.axes());
    change(cells);
    assign(s, cells, value.caller());
    return;
  }
  const Packed packed = pack(s);
  // The target keeps its shape whatever the count, so meta need not know it.
  const int64_t count = is_meta(s.mask.device()) ? entries_in(value, s) : packed.count();
  const Tensor cells = select(s.view, packed, count);
  change(cells);
  merge_into(s.view, packed, cells, count);
}

Tensor read(const Subscript& subscript, Caller caller) {
  const Scope scope(read_name(subscript), caller);
  if (!subscript.mask.defined()) return take(subscript.view, subscript.positions);
  if (has_proxy(subscript.mask)) return ragged_read(subscript.view, subscript.mask, subscript.axes());
  if (has_proxy(subscript.view)) {
    if (Tensor cells = dense_read(subscript.view, subscript.mask); cells.defined()) return cells;
  }
  return select_all(subscript.view, pack(subscript));
}

void assign(const Tensor& view, const Operand& operand, Caller caller) {
  const Input value = value_for(view, operand, caller);
  const Scope scope(value.number != nullptr ? "fill_" : "copy_", caller);
  if (value.number != nullptr) {
    overwrite(view, value);
  } else {
    overwrite(view, aligned(value, impl(view).shape()));
  }
}

void assign(const Subscript& subscript, const Operand& operand, Caller caller) {
  if (subscript.is_basic()) {
    assign(subscript.view, operand, caller);
    return;
  }
  if (has_proxy(subscript.mask)) {
    const Scope scope("assignment", caller, untraced);
    if (write_ragged(subscript.view, subscript.mask, subscript.axes(), operand)) return;
  }
  if (is_transforming() && write_dense_read(std::nullopt, subscript.view, subscript.mask, operand)) return;
  const Input value = value_for(subscript.view, operand, caller);
  if (subscript.mask.defined()) {
    assign_under_mask(subscript, value, caller);
  } else {
    const Scope scope("index_put_", caller);
    put_at_positions(subscript, value, false);
  }
}

void update(Arithmetic kind, const Subscript& subscript, const Operand& value, Caller caller) {
  if (subscript.mask.defined() && value.is_number()) {
    constexpr const char* names[] = {"masked_add_", "masked_sub_", "masked_mul_", "masked_div_"};
    const Scope scope(names[static_cast<int>(kind)], caller);
    masked_update(kind, subscript.view, LinedUpMask(subscript), value.number());
    return;
  }
  const Scope scope("index_put_", caller);
  if (is_transforming() && write_dense_read(kind, subscript.view, subscript.mask, value)) return;
  modify(subscript, value, [&](const Tensor& cells) { update(kind, cells, value); });
}

bool can_write_densely(const Subscript& subscript) {
  if (!subscript.mask.defined()) return false;
  Impl* root = &impl(subscript.view);
  const bool picks_elements = subscript.axes().count == root->rank();
  const bool suits = !is_storage_only(root->dtype) && !is_meta(root->device());
  while (root->history.base) root = root->history.base.get();
  return picks_elements && suits && (!thread_state.grad || root->history.node.load() == nullptr);
}

void write_densely(std::optional<Arithmetic> kind, const Subscript& subscript, const Tensor& values) {
  if (kind) {
    masked_update(*kind, subscript.view, subscript.mask, values);
  } else {
    fill_where(subscript.view, subscript.mask, values);
  }
}

}  // namespace core

using namespace core;

Tensor core::op_index_put_(const Tensor& x, const Key& key, const Operand& value, bool accumulate) {
  const Subscript subscript = plan_subscript(x, key);
  if (subscript.of_expanded) fail_expanded_target();
  if (accumulate) {
    accumulate_into(subscript, value);
  } else {
    assign(subscript, value, key.caller());
  }
  return x;
}

}  // namespace inlay
