// Matrix products of sharded tensors. One factor leads: it stays where it is, and the other comes to it.
#include "dist/declarations.h"
#include "dist/spread.h"
#include "inlay/creation.h"
#include "inlay/dist/sharded_ops.h"
#include "inlay/nn.h"
#include "tensor/dtypes.h"
#include "tensor/shapes.h"

namespace inlay::dist {

using namespace core;

namespace {

// One side of a product, with as many axes as the result and at least two.
struct Factor {
  int rank() const { return rank_of(spread.split.shape); }
  int inner_axis() const { return rank() - (is_left ? 1 : 2); }
  bool is_split_inside() const { return !spread.is_common() && spread.split.axis == inner_axis(); }
  bool is_split_outside() const { return !spread.is_common() && !is_split_inside(); }

  Spread spread;
  bool is_left;
};

void add_axis(Spread& x, int axis) {
  x.local = x.local.unsqueeze(axis);
  x.split.shape = splice(x.split.shape, axis, 0, {1});
  if (x.split.axis >= axis) ++x.split.axis;
}

void drop_axis(Spread& x, int axis) {
  x.local = x.local.squeeze(axis);
  x.split.shape = splice(x.split.shape, axis, 1, {});
  if (x.split.axis > axis) --x.split.axis;
}

Factor factor_of(Spread x, bool is_left, int rank) {
  if (x.split.shape.size() == 1) add_axis(x, is_left ? 0 : 1);
  while (rank_of(x.split.shape) < rank) add_axis(x, 0);
  return {std::move(x), is_left};
}

Tensor multiply(const Factor& lead, const Tensor& of_lead, const Tensor& of_other) {
  return lead.is_left ? inlay::matmul(of_lead, of_other) : inlay::matmul(of_other, of_lead);
}

// For products that are then summed, which a half type does in float32.
Tensor widened(const Tensor& x) { return is_half(x.dtype()) ? x.to(float32) : x; }

Tensor share_along(const Factor& factor, int axis, const Parts& parts) {
  return share_of({{}, factor.spread}, {factor.spread.split.shape, axis, parts}).tensor();
}

// Each rank multiplies its range of the inner axis, and the products are summed.
Tensor summed_product(const Factor& lead, const Factor& other) {
  const Tensor share = share_along(other, other.inner_axis(), lead.spread.split.parts);
  return sum_to_common(*lead.spread.process_group, multiply(lead, widened(lead.spread.local), widened(share)));
}

// Every rank needs all of the other factor, which is split. Its parts go round one at a time, so that no rank holds it
// whole, unless the backward pass needs it.
Tensor product_by_turns(const Factor& lead, const Factor& other) {
  ProcessGroup& process_group = *lead.spread.process_group;
  const Tensor& own = lead.spread.local;
  const Split& split = other.spread.split;
  const bool has_batch_in_common = split.axis < lead.rank() - 2 && own.size(split.axis) == split.shape[split.axis];
  // A zero that depends on this rank's part, so that grad() does not leave out the turns of the other ranks.
  const Tensor placeholder = narrowed(other.spread.local, split.axis, {}).sum().to(other.spread.local.dtype());
  std::vector<Tensor> pieces;
  Tensor total;
  for (const int rank : ranks_in_order(split.parts)) {
    const Tensor given =
        rank == process_group.rank() ? other.spread.local : placeholder.expand(split.shape_of_part(rank));
    const Tensor piece = sent_from(process_group, given, rank);
    if (other.is_split_inside()) {
      const Tensor term = multiply(lead, widened(narrowed(own, lead.inner_axis(), split.parts[rank])), widened(piece));
      total = total.defined() ? total + term : term;
    } else {
      pieces.push_back(multiply(lead, has_batch_in_common ? narrowed(own, split.axis, split.parts[rank]) : own, piece));
    }
  }
  return other.is_split_inside() ? total : cat(pieces, split.axis);
}

// This rank's part of a result that is split as the leading factor is.
Tensor split_product(const Factor& lead, const Factor& other) {
  const Split& split = lead.spread.split;
  const bool shares_the_axis =
      split.axis < lead.rank() - 2 && other.spread.split.shape[split.axis] == split.shape[split.axis];
  if (shares_the_axis) return multiply(lead, lead.spread.local, share_along(other, split.axis, split.parts));
  if (!other.spread.is_common()) return product_by_turns(lead, other);
  return multiply(lead, lead.spread.local, whole_to_own(*lead.spread.process_group, other.spread.local));
}

// A factor that is split along an axis of size 1 is a single slice, which every rank may need.
void spread_single_slice(Spread& x) {
  if (!x.is_common() && x.split.shape[x.split.axis] == 1) x = Spread::common(*x.process_group, as_common(x));
}

Spread product_of(const Factor& a, const Factor& b) {
  ProcessGroup& process_group = *a.spread.process_group;
  if (a.is_split_outside() || b.is_split_outside()) {
    const Factor& lead = a.is_split_outside() ? a : b;
    Split split = lead.spread.split;
    split.shape = inlay::matmul(stand_in(a.spread), stand_in(b.spread)).shape();
    return {&process_group, split_product(lead, lead.is_left ? b : a), split};
  }
  if (a.is_split_inside()) return Spread::common(process_group, summed_product(a, b));
  if (b.is_split_inside()) return Spread::common(process_group, summed_product(b, a));
  return Spread::common(process_group, inlay::matmul(a.spread.local, b.spread.local));
}

}  // namespace

Sharded op_matmul(ShardedOperand& a, ShardedOperand& b) {
  ShardedOperand operands[] = {std::move(a), std::move(b)};
  std::vector<Value> values = admit(operands);
  if (values[0].number || values[1].number) fail("a factor is a number; use *");
  Spread& left = values[0].spread;
  Spread& right = values[1].spread;
  const DType dtype = inlay::matmul(stand_in(left), stand_in(right)).dtype();
  spread_single_slice(left);
  spread_single_slice(right);

  const int left_rank = rank_of(left.split.shape);
  const int right_rank = rank_of(right.split.shape);
  const int rank = std::max({left_rank, right_rank, 2});
  Spread result = product_of(factor_of(left, true, rank), factor_of(right, false, rank));
  if (right_rank == 1) drop_axis(result, rank - 1);
  if (left_rank == 1) drop_axis(result, rank - 2);
  result.local = result.local.to(dtype);
  return as_sharded(std::move(result));
}

}  // namespace inlay::dist
