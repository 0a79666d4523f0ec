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
Tensor recorded(ProcessGroup& process_group, const Tensor& x, const Moved& moved, Adjoint adjoint) {
  if (!moved.needs_gradient || !thread_state.grad) return moved.tensor;
  const Tensor input = x.requires_grad() ? x : x.detach().requires_grad_();
  if (Record record{moved.tensor, {input}}) {
    // It holds the process group, which the adjoint then may refer to.
    record([held = Ref<ProcessGroup>(&process_group), adjoint, origin = process_group.traffic().checks](Backward& b) {
      if (b.is_probe()) {  // which the other ranks may not send
        b.reach_all_inputs();
        return;
      }
      const ProcessGroup::GradientOf gradient_of(*held, origin);
      b.give(0, adjoint(b.grad()));
    });
  }
  return moved.tensor;
}

// A tensor on those elements of x, but with a rule of its own in place of a view's.
template <class Adjoint>
Tensor relabelled(ProcessGroup& process_group, const Tensor& x, const Tensor& elements, Adjoint adjoint) {
  return marked(Node::Among::own, recorded(process_group, x, {elements.detach(), needs_gradient(x)}, adjoint));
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

Moved send_parts(ProcessGroup& process_group, const Tensor& part, const Split& split) {
  return send_blocks(process_group, part, [&](const Tensor& x) {
    const Tensor whole = allocate(split.shape, x.dtype(), x.device());
    return Exchange{whole, std::vector(process_group.size(), x), blocks_along(whole, split.axis, split.parts),
                    fmt::format("a gather of {} from {}", described(whole), described(split))};
  });
}

// Over the first axis, which has an entry for each rank.
Tensor reduce_entries(const Tensor& entries, Reduce how) {
  const DType dtype = entries.dtype();
  const Tensor terms = has_arithmetic(dtype) ? entries : entries.to(computed(dtype));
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

Split split_of_parts(ProcessGroup& process_group, const Tensor& part, int64_t axis) {
  Split split;
  process_group.check([&] {
    if (part.dim() == 0) fail("a 0-d tensor has no axis to be joined along; unsqueeze it");
    split = {part.shape(), wrap_axis(axis, rank_of(part.shape())), {}};
    split.shape[split.axis] = 1;
    return fmt::format("slices of {} along axis {}", described(part.dtype(), split.shape, part.device()), split.axis);
  });
  split.parts = parts_of_sizes(process_group.gather(part.size(split.axis)));
  split.shape[split.axis] = total_size(split.parts);
  return split;
}

Tensor marked(Node::Among kind, Tensor x) {
  if (Node* node = edge(impl(x))) node->among_ranks = kind;
  return x;
}

Tensor narrowed(const Tensor& x, int axis, Part part) { return x.narrow(axis, part.start, part.size); }

Tensor reduced(ProcessGroup& process_group, const Tensor& x, Reduce how) {
  if (how == Reduce::sum && x.defined() && is_summed_by_transport(x.dtype()))
    return recorded(process_group, x, send_sum(process_group, x),
                    [&process_group](const Tensor& g) { return reduced(process_group, g, Reduce::sum); });
  // Each rank reduces a share of the elements, which travel in their own dtype.
  Tensor flat;
  process_group.check([&] {
    flat = x.reshape({-1});
    return fmt::format("reduction {} of {}", static_cast<int>(how), described(x));
  });
  const Split shares{flat.shape(), 0, even_parts(flat.numel(), process_group.size())};
  return gathered(process_group, reduced_and_scattered(process_group, flat, shares, how), shares).reshape(x.shape());
}

Tensor reduced_and_scattered(ProcessGroup& process_group, const Tensor& x, const Split& split, Reduce how) {
  const int64_t size = split.parts[process_group.rank()].size;
  const Tensor received =
      dealt(process_group, x, split.axis, split.parts, parts_of_sizes(std::vector(process_group.size(), size)));
  return reduce_entries(received.unflatten(split.axis, {process_group.size(), size}).movedim(split.axis, 0), how);
}

Tensor gathered(ProcessGroup& process_group, const Tensor& part, const Split& split) {
  return recorded(
      process_group, part, send_parts(process_group, part, split),
      [&process_group, split](const Tensor& g) { return reduced_and_scattered(process_group, g, split, Reduce::sum); });
}

Tensor sent_from(ProcessGroup& process_group, const Tensor& x, int root) {
  // Not zeros_like for the other ranks: their graph must go through the sum too.
  return recorded(process_group, x, send_from(process_group, x, root), [&process_group, root](const Tensor& g) {
    return where(full({}, process_group.rank() == root), reduced(process_group, g, Reduce::sum), 0);
  });
}

Tensor moved_between(ProcessGroup& process_group, const Tensor& part, const Split& from, const Split& to) {
  const Moved moved = send_blocks(process_group, part, [&](const Tensor& x) {
    const Tensor result = allocate(to.shape_of_part(process_group.rank()), x.dtype(), x.device());
    return Exchange{result, blocks_along(x, to.axis, meetings(from, to, process_group.rank())),
                    blocks_along(result, from.axis, meetings(to, from, process_group.rank())),
                    fmt::format("a move of {} from {} to {}", described(x.dtype(), from.shape, x.device()),
                                described(from), described(to))};
  });
  return recorded(process_group, part, moved,
                  [&process_group, from, to](const Tensor& g) { return moved_between(process_group, g, to, from); });
}

Tensor dealt(ProcessGroup& process_group, const Tensor& x, int axis, const Parts& sent, const Parts& received) {
  const Moved moved = send_blocks(process_group, x, [&](const Tensor& elements) {
    Shape shape = elements.shape();
    shape[axis] = total_size(received);
    const Tensor result = allocate(shape, elements.dtype(), elements.device());
    shape[axis] = 1;
    return Exchange{result, blocks_along(elements, axis, sent), blocks_along(result, axis, received),
                    fmt::format("an exchange of slices of {}", described(elements.dtype(), shape, elements.device()))};
  });
  return recorded(process_group, x, moved, [&process_group, axis, sent, received](const Tensor& g) {
    return dealt(process_group, g, axis, received, sent);
  });
}

Tensor sum_to_common(ProcessGroup& process_group, const Tensor& x) {
  Moved total = {{}, needs_gradient(x)};
  if (is_summed_by_transport(x.dtype())) {
    total = send_sum(process_group, x);
  } else {
    const Unrecorded unrecorded;
    total.tensor = reduced(process_group, x, Reduce::sum).detach();
  }
  const auto adjoint = [&process_group](const Tensor& g) { return whole_to_own(process_group, g); };
  return marked(Node::Among::common, recorded(process_group, x, total, adjoint));
}

Tensor gather_to_common(ProcessGroup& process_group, const Tensor& part, const Split& split) {
  const auto adjoint = [&process_group, split](const Tensor& g) {
    return part_to_own(process_group, g, split.axis, split.parts);
  };
  return marked(Node::Among::common, recorded(process_group, part, send_parts(process_group, part, split), adjoint));
}

Tensor whole_to_own(ProcessGroup& process_group, const Tensor& whole) {
  if (!needs_gradient(whole)) return whole;
  return relabelled(process_group, whole, whole,
                    [&process_group](const Tensor& g) { return sum_to_common(process_group, g); });
}

Tensor part_to_own(ProcessGroup& process_group, const Tensor& whole, int axis, const Parts& parts) {
  const Split split{whole.shape(), axis, parts};
  return relabelled(process_group, whole, narrowed(whole, axis, parts[process_group.rank()]),
                    [&process_group, split](const Tensor& g) { return gather_to_common(process_group, g, split); });
}

}  // namespace inlay::dist
