// Ops that index along one axis: index_select, embedding, gather, scatter and their kin.
#include "ops/indexed/gather_and_scatter.h"

#include <algorithm>
#include <vector>

#include "inlay/creation.h"
#include "ops/composing.h"
#include "ops/declarations.h"
#include "ops/movement/views.h"

namespace inlay {

using namespace core;

namespace {

// Whether the index picks within each of x's rows, of which there are enough for threads to share.
bool picks_in_many_rows(const Tensor& x, int along, const Tensor& index) {
  const Shape rows = subshape(x.shape(), 0, along);
  return along == x.dim() - 1 && subshape(index.shape(), 0, along) == rows && product(rows) >= 16 && index.numel() > 0;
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

// They are subscripts in which each other axis is indexed by its own coordinate. Leading and trailing axes along which
// the index is only repeated are left whole, so that entire rows move.
Positions core::locate_along(const Tensor& x, int64_t axis, const Tensor& index) {
  const Shape shape = x.shape();
  const Shape picks = index.shape();
  const int along = wrap_axis(axis, rank_of(shape));
  for (int other = 0; other < rank_of(shape); ++other) {
    if (picks.size() != shape.size() || (other != along && picks[other] > shape[other]))
      fail("the index's shape, {}, must fit within {} outside axis {}", picks, shape, along);
  }
  const bool are_together = !has_proxy(index) && index.device() == x.device();
  if (are_together && picks_in_many_rows(x, along, index) && can_borrow(index, shape[along]))
    return {.list = index, .axes = {0, rank_of(shape)}, .is_borrowed = true, .row_length = shape[along]};

  const auto is_left_whole = [&](int other) {
    const bool is_repeated = picks[other] == 1 || (picks[other] > 1 && impl(index).layout.strides[other] == 0);
    return other != along && is_repeated && picks[other] == shape[other];
  };
  int first = 0;
  int last = rank_of(shape) - 1;
  Tensor distinct = index;
  for (; is_left_whole(first); ++first) distinct = distinct.select(0, 0);
  for (; is_left_whole(last); --last) distinct = distinct.select(-1, 0);

  std::vector<IndexAlong> indices;
  for (int other = first; other <= last; ++other) {
    const Shape alone = splice(repeated(1, last - first + 1), other - first, 1, {picks[other]});
    indices.push_back(
        {other == along ? distinct : counting(picks[other], index).reshape(alone), shape[other], other, false});
  }
  return locate(indices, {first, last - first + 1}, x.device());
}

Positions core::locate_slices(const Tensor& x, int64_t axis, const Tensor& index, bool wraps) {
  if (index.dim() > 1) fail("the index must have one axis, but its shape is {}", index.shape());
  const int along = wrap_axis(axis, impl(x).rank());
  const IndexAlong one{with_an_axis(index), x.size(along), along, wraps};
  return locate({&one, 1}, {along, 1}, x.device());
}

Operand core::corner(const Operand& source, const Shape& shape) {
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

void core::record_as_gathered(const Tensor& values, const Tensor& x, int axis, const Tensor& index) {
  if (Record record{values, {x}}) {
    record([axis, index = record.save(index)](Backward& b) { b.buffer(0).scatter_add_(axis, index.get(), b.grad()); });
  }
}

Tensor core::op_index_select(const Tensor& x, int64_t axis, const Tensor& index) {
  const Tensor cells = with_an_axis(x);
  const Tensor out = core::take(cells, locate_slices(cells, axis, index));
  return x.dim() == 0 ? out.squeeze() : out;
}

Tensor core::op_embedding(const Tensor& ids, const Tensor& weight) {
  if (weight.dim() != 2) fail("the weight must be [ids, width], not {}", weight.shape());
  if (!is_integer(ids.dtype())) fail<DTypeError>("the ids must be integers, not {}; use to(int64)", ids.dtype());
  return weight.index_select(0, ids.flatten()).reshape(joined(ids.shape(), {weight.size(1)}));
}

Tensor core::op_embedding(const Tensor& ids, const Tensor& weight, int64_t padding_idx) {
  Tensor rows = inlay::embedding(ids, weight);
  const int64_t count = weight.size(0);
  if (padding_idx < -count || padding_idx >= count)
    fail<IndexError>("padding_idx is {}, but the weight has {} rows", padding_idx, count);
  if (!rows.requires_grad()) return rows;
  const Tensor is_padding = ids == (padding_idx + count) % count;
  return inlay::where(is_padding.unsqueeze(-1).to(rows.device()), rows.detach(), rows);
}

Tensor core::op_one_hot(const Tensor& ids, int64_t classes) {
  if (!is_integer(ids.dtype())) fail<DTypeError>("the ids must be integers, not {}; use to(int64)", ids.dtype());
  if (classes == -1 && ids.numel() == 0) fail("there is no id to tell the number of classes by; give it");
  if (classes == -1 && is_dry_run()) classes = thread_state.dry_run->fresh_size();
  if (classes == -1) classes = std::clamp<int64_t>(ids.max().item<int64_t>(), 0, max_bytes) + 1;
  return zeros(joined(ids.shape(), {classes}), {int64, ids.device()}).scatter_(-1, ids.unsqueeze(-1), 1);
}

Tensor core::op_gather(const Tensor& x, int64_t axis, const Tensor& index) {
  const Tensor cells = with_an_axis(x);
  const Tensor out = core::take(cells, locate_along(cells, axis, with_an_axis(index)));
  return index.dim() == 0 ? out.squeeze() : out;
}

Tensor core::op_scatter_(const Tensor& x, int64_t axis, const Tensor& index, const Operand& source) {
  return scatter_into(x, axis, index, source, false);
}

Tensor core::op_scatter_add_(const Tensor& x, int64_t axis, const Tensor& index, const Operand& source) {
  return scatter_into(x, axis, index, source, true);
}

Tensor core::op_take(const Tensor& x, const Tensor& index) {
  const IndexAlong one{index, x.numel(), 0};
  return core::take(x.flatten(), locate({&one, 1}, {0, 1}, x.device()));
}

Tensor core::op_take_along_dim(const Tensor& x, const Tensor& index, std::optional<int64_t> axis) {
  if (!axis) return x.take(index.flatten());
  if (index.dim() != x.dim()) fail("the index's shape, {}, must have as many axes as {}", index.shape(), x.shape());
  const int along = wrap_axis(*axis, impl(x).rank());
  if (x.dim() == 0) return x.take(index);
  if (!is_integer(index.dtype())) fail<IndexError>("an index must have an integer dtype, not {}", index.dtype());
  const Shape others = broadcast_shapes(splice(x.shape(), along, 1, {1}), splice(index.shape(), along, 1, {1}));
  const auto stretched = [&](const Tensor& t) { return t.expand(splice(others, along, 1, {t.size(along)})); };
  const int64_t size = x.size(along);
  const Tensor wide = index.to(int64);
  return stretched(x).gather(along, stretched(wide.where((wide >= 0) | (wide < -size), wide + size)));
}

}  // namespace inlay
