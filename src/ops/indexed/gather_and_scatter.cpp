// Ops that index along one axis: index_select, embedding, gather and scatter.
#include <algorithm>
#include <vector>

#include "inlay/creation.h"
#include "inlay/nn.h"
#include "ops/indexed/take_and_put.h"
#include "ops/movement/views.h"

namespace inlay {

using namespace core;

namespace {

Tensor with_an_axis(const Tensor& t) { return t.dim() == 0 ? t.unsqueeze(0) : t; }

// gather and scatter are subscripts in which each other axis is indexed by its own coordinate.
Positions locate_along(const Tensor& x, int64_t axis, const Tensor& index) {
  const Shape shape = x.shape();
  const Shape picks = index.shape();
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
  for (int axis = 0; axis < rank_of(shape); ++axis) {
    if (given[axis] > shape[axis]) part = narrow(part, axis, 0, shape[axis]);
  }
  return part;
}

Tensor scatter_into(const Tensor& target, int64_t axis, const Tensor& index, const Operand& source, bool accumulate) {
  require_device(source, target.device());
  const Tensor cells = with_an_axis(target);
  const Tensor picks = with_an_axis(index);
  const Operand values = corner(source, picks.shape());
  put(cells, locate_along(cells, axis, picks), values, accumulate);
  return target;
}

}  // namespace

Tensor Tensor::index_select(int64_t axis, const Tensor& index, Caller caller) const {
  const Scope scope("index_select", caller);
  if (index.dim() > 1) fail("the index must have one axis, but its shape is {}", index.shape());
  const Tensor cells = with_an_axis(*this);
  const int along = wrap_axis(axis, impl(cells).rank());
  const IndexAlong one{with_an_axis(index), cells.size(along), along, false};
  const Tensor out = take(cells, locate({&one, 1}, {along, 1}, device()));
  return dim() == 0 ? out.squeeze() : out;
}

Tensor embedding(const Tensor& ids, const Tensor& weight, Caller caller) {
  const Scope scope("embedding", caller);
  if (weight.dim() != 2) fail("the weight must be [ids, width], not {}", weight.shape());
  if (!is_integer(ids.dtype())) fail("the ids must be integers, not {}; use to(int64)", ids.dtype());
  return weight.index_select(0, ids.flatten()).reshape(joined(ids.shape(), {weight.size(1)}));
}

Tensor Tensor::gather(int64_t axis, const Tensor& index, Caller caller) const {
  const Scope scope("gather", caller);
  const Tensor cells = with_an_axis(*this);
  const Tensor out = take(cells, locate_along(cells, axis, with_an_axis(index)));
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
