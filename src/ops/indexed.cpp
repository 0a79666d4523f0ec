#include "ops/indexed.h"

#include <algorithm>
#include <vector>

#include "autograd/record.h"
#include "inlay/creation.h"
#include "ops/map.h"
#include "ops/views.h"

namespace inlay {

using namespace core;
using kernels::View;

namespace {

const int64_t* data_of(const Positions& positions) { return view_of(positions.list).as<int64_t>(); }

// Without the writes that a later one hides.
Positions winners(const Positions& positions, const Shape& dense) {
  const auto [first, count] = positions.axes;
  Positions out{empty_like(positions.list), positions.axes};
  impl(out.list).backend().keep_last(view_of(out.list).as<int64_t>(), data_of(positions), out.list.numel(),
                                     product(subshape(dense, first, first + count)));
  return out;
}

bool can_borrow(const IndexAlong& along) {
  const Impl& index = impl(along.index);
  return index.dtype == int64 && is_cpu(index.device()) && index.layout.is_row_major() &&
         !index.storage->is_exposed() &&
         index.backend().are_positions({index.view().as<int64_t>(), static_cast<size_t>(index.numel())}, along.size);
}

Tensor with_an_axis(const Tensor& t) { return t.dim() == 0 ? t.unsqueeze(0) : t; }

// gather and scatter are subscripts in which each other axis is indexed by its own coordinate.
Positions locate_along(const Tensor& x, int64_t axis, const Tensor& index) {
  const Shape shape = x.shape(), picks = index.shape();
  const int along = wrap_axis(axis, rank_of(shape));
  std::vector<IndexAlong> indices;
  for (int other = 0; other < rank_of(shape); ++other) {
    if (picks.size() != shape.size() || (other != along && picks[other] > shape[other]))
      fail("the index's shape, {}, must fit within {} outside axis {}", picks, shape, along);
    const Shape alone = splice(repeated(1, rank_of(shape)), other, 1, {picks[other]});
    const Tensor coordinate = other == along ? index : arange(picks[other], {.device = index.device()}).reshape(alone);
    indices.push_back({coordinate, shape[other], other, false});
  }
  return locate(indices, {0, rank_of(shape)}, x.device());
}

// A source may be larger than the index, which then reads its leading corner.
Operand corner(const Operand& source, const Shape& shape) {
  if (Input(source).shape().empty()) return source;
  Tensor part = source.tensor();
  const Shape given = part.shape();
  if (!std::ranges::equal(given, shape, std::greater_equal()))
    fail("the source's shape, {}, must be at least the index's, {}", given, shape);
  for (int axis = 0; axis < rank_of(shape); ++axis)
    if (given[axis] > shape[axis]) part = narrow(part, axis, 0, shape[axis]);
  return part;
}

Tensor scatter_into(const Tensor& target, int64_t axis, const Tensor& index, const Operand& source, bool accumulate) {
  require_device(source, target.device());
  const Tensor cells = with_an_axis(target), picks = with_an_axis(index);
  const Operand values = corner(source, picks.shape());
  put(cells, locate_along(cells, axis, picks), values, accumulate);
  return target;
}

}  // namespace

Positions core::locate(std::span<const IndexAlong> indices, kernels::PickedAxes axes, Device device) {
  if (indices.size() == 1 && can_borrow(indices[0]))
    return {is_cpu(device) ? indices[0].index : indices[0].index.to(device), axes, is_cpu(device)};
  Shape shape;
  Device where;
  for (const IndexAlong& along : indices) {
    const Impl& index = impl(along.index);
    if (!is_integer(index.dtype)) fail<IndexError>("an index must have an integer dtype, not {}", index.dtype);
    if (!is_cpu(index.device())) require_device(along.index, where = device);
    const auto fits = [](int64_t a, int64_t b) { return a == b || a == 1 || b == 1; };
    const int shared = std::min(rank_of(shape), index.rank());
    if (!std::equal(shape.end() - shared, shape.end(), index.shape().end() - shared, fits))
      fail<IndexError>("indices of shapes {} and {} do not broadcast; a mask counts as the list of its set positions",
                       shape, index.shape());
    shape = broadcast_shapes(shape, index.shape());
  }
  // As in NumPy, a 0-d index is checked like an integer, even if the others leave nothing to pick.
  for (const IndexAlong& along : indices)
    if (product(shape) == 0 && along.index.dim() == 0) locate({&along, 1}, axes, device);

  Few<Tensor> moved(indices.size());
  Few<kernels::AxisIndex> views(indices.size());
  for (size_t i = 0; i < indices.size(); ++i) {
    moved[i] = indices[i].index.to(where);
    views[i] = {view_of(moved[i]), indices[i].size, indices[i].axis, indices[i].wraps};
  }
  const Tensor list = allocate(shape, int64, where);
  backend_of(where).locate(view_of(list), {views.begin(), views.size()}, thread_state.site);
  return {list.to(device), axes};
}

Tensor core::take(const Tensor& x, const Positions& positions) {
  const Impl& dense = impl(x);
  Tensor out = allocate(positions.compact_shape(dense.shape()), dense.dtype, dense.device());
  dense.backend().take(view_of(out), dense.view(), positions.axes, data_of(positions));
  if (Record record{out, {x}})
    record([kept = positions.snapshot()](Backward& b) { put(b.buffer(0), kept, b.grad(), true); });
  return out;
}

void core::put(const Tensor& target, const Positions& positions, Input values, bool accumulate) {
  const Impl& self = impl(target);
  if (positions.is_borrowed && impl(positions.list).may_overlap(self))
    return put(target, positions.snapshot(), values, accumulate);
  if (accumulate) require_arithmetic({target}, self.dtype, op::Add::kinds);
  Write write(target, {values});
  Source source(values, self.device(), self.dtype);
  source.protect_from(self, false);
  source.place_in_memory();
  const Layout compact = source.array().layout.expanded(positions.compact_shape(self.shape()));
  if (write.is_recorded()) {
    write.record([kept = positions.snapshot(), accumulate](Backward& b) {
      if (b.wants(1)) b.give(1, take(b.grad(), accumulate ? kept : winners(kept, b.grad().shape())));
      if (!b.wants(0)) return;
      const Tensor rest = accumulate ? b.grad() : b.writable_grad();
      if (!accumulate) put(rest, kept, Scalar(0), false);
      b.give(0, rest);
    });
  }
  write.run([&](const View& out) {
    self.backend().put(out, source.array().view(compact), positions.axes, data_of(positions), accumulate);
  });
}

Tensor Tensor::index_select(int64_t axis, const Tensor& index, Caller caller) const {
  const Scope scope("index_select", caller);
  if (index.dim() > 1) fail("the index must have one axis, but its shape is {}", index.shape());
  const Tensor cells = with_an_axis(*this);
  const int along = wrap_axis(axis, impl(cells).rank());
  const IndexAlong one{with_an_axis(index), cells.size(along), along, false};
  const Tensor out = take(cells, locate({&one, 1}, {along, 1}, device()));
  return dim() == 0 ? out.squeeze() : out;
}

Tensor Tensor::gather(int64_t axis, const Tensor& index, Caller caller) const {
  const Scope scope("gather", caller);
  const Tensor cells = with_an_axis(*this), out = take(cells, locate_along(cells, axis, with_an_axis(index)));
  return index.dim() == 0 ? out.squeeze() : out;
}

Tensor Tensor::scatter(int64_t axis, const Tensor& index, const Operand& source, Caller caller) const {
  const Scope scope("scatter", caller);
  return scatter_into(clone(), axis, index, source, false);
}

Tensor Tensor::scatter_(int64_t axis, const Tensor& index, const Operand& source, Caller caller) const {
  const Scope scope("scatter_", caller);
  return scatter_into(*this, axis, index, source, false);
}

Tensor Tensor::scatter_add(int64_t axis, const Tensor& index, const Operand& source, Caller caller) const {
  const Scope scope("scatter_add", caller);
  return scatter_into(clone(), axis, index, source, true);
}

Tensor Tensor::scatter_add_(int64_t axis, const Tensor& index, const Operand& source, Caller caller) const {
  const Scope scope("scatter_add_", caller);
  return scatter_into(*this, axis, index, source, true);
}

}  // namespace inlay
