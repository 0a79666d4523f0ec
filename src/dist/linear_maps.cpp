#include "dist/linear_maps.h"

#include "autograd/record.h"
#include "dist/transfers.h"
#include "inlay/creation.h"
#include "inlay/elementwise.h"
#include "tensor/dtypes.h"

namespace inlay::dist {

using namespace core;

namespace {

// If any rank needs the gradient, all must take part in the backward pass; one that does not need it drops it.
template <class Adjoint>
Tensor recorded(Team& team, const Tensor& x, const Moved& moved, Adjoint adjoint) {
  if (!moved.needs_gradient || !thread_state.grad) return moved.tensor;
  const Tensor input = x.requires_grad() ? x : x.detach().requires_grad_();
  if (Record record{moved.tensor, {input}}) {
    // It holds the team, which the adjoint then may refer to.
    record([held = Ref<Team>(&team), adjoint, origin = team.traffic().checks](Backward& b) {
      if (b.is_probe()) {  // which the other ranks may not send
        b.reach_all_inputs();
        return;
      }
      const Team::GradientOf gradient_of(*held, origin);
      b.give(0, adjoint(b.grad()));
    });
  }
  return moved.tensor;
}

// A tensor on those elements of x, but with a rule of its own in place of a view's.
template <class Adjoint>
Tensor relabelled(Team& team, const Tensor& x, const Tensor& elements, Adjoint adjoint) {
  return marked(Node::Among::own, recorded(team, x, {elements.detach(), needs_gradient(x)}, adjoint));
}

std::vector<Tensor> blocks_along(const Tensor& x, int axis, const Parts& parts) {
  std::vector<Tensor> blocks(parts.size());
  for (size_t rank = 0; rank < parts.size(); ++rank) blocks[rank] = narrowed(x, axis, parts[rank]);
  return blocks;
}

// Where this rank's part under one split meets each rank's under another, along the other's axis.
Parts meetings(const Split& mine, const Split& theirs, int rank) {
  if (mine.axis != theirs.axis) return theirs.parts;
  Parts found = theirs.parts;
  for (Part& part : found) part = within(mine.parts[rank], part);
  return found;
}

Moved send_parts(Team& team, const Tensor& part, const Split& split) {
  return send_blocks(team, part, [&](const Tensor& x) {
    const Tensor whole = allocate(split.shape, x.dtype(), x.device());
    return Exchange{whole, std::vector(team.size(), x), blocks_along(whole, split.axis, split.parts),
                    fmt::format("a gather of {} from {}", described(whole), described(split))};
  });
}

// Over the first axis, which has an entry for each rank.
Tensor reduce_entries(const Tensor& entries, Reduce how) {
  const DType dtype = entries.dtype();
  const bool is_ordered = how == Reduce::max || how == Reduce::min;
  // int64, in which uint64 is computed, has another order.
  const bool widens = is_storage_only(dtype) && !(is_ordered && dtype == DType::uint64);
  const Tensor terms = widens ? entries.to(computed(dtype)) : entries;
  switch (how) {
    case Reduce::sum: return terms.sum(0).to(dtype);
    case Reduce::mean: return terms.mean(0).to(dtype);
    case Reduce::prod: return terms.prod(0).to(dtype);
    case Reduce::max: return terms.amax(0).to(dtype);
    default: return terms.amin(0).to(dtype);
  }
}

}  // namespace

Shape Split::shape_of_part(int rank) const {
  Shape own = shape;
  own[axis] = parts[rank].size;
  return own;
}

std::string described(const Split& split) {
  return fmt::format("axis {} in parts {}", split.axis, described(split.parts));
}

Split split_of_parts(Team& team, const Tensor& part, int64_t axis) {
  Split split;
  team.check([&] {
    if (part.dim() == 0) fail("a 0-d tensor has no axis to be joined along; unsqueeze it");
    split = {part.shape(), wrap_axis(axis, rank_of(part.shape())), {}};
    split.shape[split.axis] = 1;
    return fmt::format("slices of {} along axis {}", described(part.dtype(), split.shape, part.device()), split.axis);
  });
  split.parts = parts_of_sizes(team.gather(part.size(split.axis)));
  split.shape[split.axis] = total_size(split.parts);
  return split;
}

Tensor marked(Node::Among kind, Tensor x) {
  if (Node* node = edge(impl(x))) node->among_ranks = kind;
  return x;
}

Tensor narrowed(const Tensor& x, int axis, Part part) { return x.narrow(axis, part.start, part.size); }

Tensor reduced(Team& team, const Tensor& x, Reduce how) {
  if (how == Reduce::sum && x.defined() && is_summed_by_wire(x.dtype()))
    return recorded(team, x, send_sum(team, x), [&team](const Tensor& g) { return reduced(team, g, Reduce::sum); });
  // Each rank reduces a share of the elements, which travel in their own dtype.
  Tensor flat;
  team.check([&] {
    flat = x.reshape({-1});
    return fmt::format("reduction {} of {}", static_cast<int>(how), described(x));
  });
  const Split shares{flat.shape(), 0, even_parts(flat.numel(), team.size())};
  return gathered(team, reduced_and_scattered(team, flat, shares, how), shares).reshape(x.shape());
}

Tensor reduced_and_scattered(Team& team, const Tensor& x, const Split& split, Reduce how) {
  const int64_t size = split.parts[team.rank()].size;
  const Tensor received = dealt(team, x, split.axis, split.parts, parts_of_sizes(std::vector(team.size(), size)));
  return reduce_entries(received.unflatten(split.axis, {team.size(), size}).movedim(split.axis, 0), how);
}

Tensor gathered(Team& team, const Tensor& part, const Split& split) {
  return recorded(team, part, send_parts(team, part, split),
                  [&team, split](const Tensor& g) { return reduced_and_scattered(team, g, split, Reduce::sum); });
}

Tensor sent_from(Team& team, const Tensor& x, int root) {
  // Not zeros_like for the other ranks: their graph must go through the sum too.
  return recorded(team, x, send_from(team, x, root), [&team, root](const Tensor& g) {
    return where(full({}, team.rank() == root), reduced(team, g, Reduce::sum), 0);
  });
}

Tensor moved_between(Team& team, const Tensor& part, const Split& from, const Split& to) {
  const Moved moved = send_blocks(team, part, [&](const Tensor& x) {
    const Tensor result = allocate(to.shape_of_part(team.rank()), x.dtype(), x.device());
    return Exchange{result, blocks_along(x, to.axis, meetings(from, to, team.rank())),
                    blocks_along(result, from.axis, meetings(to, from, team.rank())),
                    fmt::format("a move of {} from {} to {}", described(x.dtype(), from.shape, x.device()),
                                described(from), described(to))};
  });
  return recorded(team, part, moved, [&team, from, to](const Tensor& g) { return moved_between(team, g, to, from); });
}

Tensor dealt(Team& team, const Tensor& x, int axis, const Parts& sent, const Parts& received) {
  const Moved moved = send_blocks(team, x, [&](const Tensor& elements) {
    Shape shape = elements.shape();
    shape[axis] = total_size(received);
    const Tensor result = allocate(shape, elements.dtype(), elements.device());
    shape[axis] = 1;
    return Exchange{result, blocks_along(elements, axis, sent), blocks_along(result, axis, received),
                    fmt::format("an exchange of slices of {}", described(elements.dtype(), shape, elements.device()))};
  });
  return recorded(team, x, moved,
                  [&team, axis, sent, received](const Tensor& g) { return dealt(team, g, axis, received, sent); });
}

Tensor sum_to_common(Team& team, const Tensor& x) {
  Moved total = {{}, needs_gradient(x)};
  if (is_summed_by_wire(x.dtype())) {
    total = send_sum(team, x);
  } else {
    const Unrecorded unrecorded;
    total.tensor = reduced(team, x, Reduce::sum).detach();
  }
  const auto adjoint = [&team](const Tensor& g) { return whole_to_own(team, g); };
  return marked(Node::Among::common, recorded(team, x, total, adjoint));
}

Tensor gather_to_common(Team& team, const Tensor& part, const Split& split) {
  const auto adjoint = [&team, split](const Tensor& g) { return part_to_own(team, g, split.axis, split.parts); };
  return marked(Node::Among::common, recorded(team, part, send_parts(team, part, split), adjoint));
}

Tensor whole_to_own(Team& team, const Tensor& whole) {
  if (!needs_gradient(whole)) return whole;
  return relabelled(team, whole, whole, [&team](const Tensor& g) { return sum_to_common(team, g); });
}

Tensor part_to_own(Team& team, const Tensor& whole, int axis, const Parts& parts) {
  const Split split{whole.shape(), axis, parts};
  return relabelled(team, whole, narrowed(whole, axis, parts[team.rank()]),
                    [&team, split](const Tensor& g) { return gather_to_common(team, g, split); });
}

}  // namespace inlay::dist
