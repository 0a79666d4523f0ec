#include "dist/views.h"

#include "dist/declarations.h"
#include "indexing/subscript.h"

namespace inlay::dist {

using namespace core;
using Kind = Handle::IndexKind;

namespace {

// Which of a slice's positions fall within a part.
Part positions_in(const SliceRange& range, Part part) {
  // How many come before the slice crosses this boundary between elements.
  const auto before = [&](int64_t boundary) {
    const int64_t distance = range.step > 0 ? boundary - range.start : range.start + 1 - boundary;
    return distance > 0 ? std::min((distance - 1) / std::abs(range.step) + 1, range.length) : 0;
  };
  if (range.step > 0) return Part::between(before(part.start), before(part.end()));
  return Part::between(before(part.end()), before(part.start));
}

// Those positions, as a slice of the part.
Slice slice_of_part(const SliceRange& range, Part part) {
  const Part positions = positions_in(range, part);
  if (positions.size == 0) return Slice(0, 0);
  const int64_t first = range.start + positions.start * range.step - part.start;
  const int64_t last = first + (positions.size - 1) * range.step;
  if (range.step > 0) return Slice(first, last + 1, range.step);
  return last > 0 ? Slice(first, last - 1, range.step) : Slice(first, None, range.step);
}

SliceRange range_of(const Index& index, int64_t size) {
  if (Handle::kind(index) == Kind::slice) return resolve_slice(Handle::slice(index), size);
  const int64_t position = Handle::slice(index).start.value.value_or(0);
  return {position < 0 ? position + size : position, 1, 1};
}

Shape identity(int64_t rank) {
  Shape axes;
  for (int64_t axis = 0; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace

Spread basic_view(const Spread& x, const std::vector<Index>& indices) {
  if (x.is_common()) return Spread::common(*x.process_group, x.local[indices]);
  const Shape shape = stand_in(x)[indices].shape();
  std::vector<Index> local = indices;
  if (x.is_held) local.insert(local.begin(), Slice());

  // The index of the split axis, and where that axis is in the view.
  auto index = local.begin();
  int axis_in_view = 0;
  for (int axis = 0; Handle::kind(*index) == Kind::new_axis || axis < x.split.axis; ++index) {
    if (Handle::kind(*index) != Kind::new_axis) ++axis;
    if (Handle::kind(*index) != Kind::integer) ++axis_in_view;
  }
  const bool is_held = x.is_held || Handle::kind(*index) == Kind::integer;
  const SliceRange range = range_of(*index, x.split.shape[x.split.axis]);
  *index = slice_of_part(range, x.own_part());
  Parts parts = x.split.parts;
  for (Part& part : parts) part = positions_in(range, part);

  const Tensor view = x.local[local];
  if (is_held) return {x.process_group, view.movedim(axis_in_view, 0), {joined({1}, shape), 0, parts}, true};
  return {x.process_group, view, {shape, axis_in_view, parts}};
}

Spread permuted(const Spread& x, const Shape& axes) {
  const Shape shape = stand_in(x).permute(axes).shape();
  const int hidden = x.is_held ? 1 : 0;
  Shape order = repeated(0, hidden);
  for (const int64_t axis : axes) order.push_back(wrap_axis(axis, rank_of(shape)) + hidden);
  Spread view = x;
  view.local = x.local.permute(order);
  view.split.shape = joined(repeated(1, hidden), shape);
  view.split.axis = static_cast<int>(std::ranges::find(order, x.split.axis) - order.begin());
  return view;
}

Sharded op_permute(const Sharded& t, const Shape& axes) { return as_sharded(permuted(spread_of(t), axes)); }

Sharded op_transpose(const Sharded& t, int64_t a, int64_t b) {
  const int rank = rank_of(stand_in(spread_of(t)).transpose(a, b).shape());
  Shape axes = identity(rank);
  if (rank > 0) std::swap(axes[wrap_axis(a, rank)], axes[wrap_axis(b, rank)]);
  return as_sharded(permuted(spread_of(t), axes));
}

Sharded op_unsqueeze(const Sharded& t, int64_t axis) {
  const int rank = rank_of(t.shape()) + 1;
  std::vector<Index> indices(rank, Slice());
  indices[wrap_axis(axis, rank)] = None;
  return as_sharded(basic_view(spread_of(t), indices));
}

}  // namespace inlay::dist
