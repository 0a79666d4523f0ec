// The differentiable transfers. Each is linear, and its gradient is another of them, so they serve to any order.
//
// Note [Two kinds of tensor]. A rank's *own* tensor is a variable of its own, and the loss is the sum of every rank's.
// The arguments of collectives and the parts of a Sharded are such. A *common* tensor is one variable, of which every
// rank holds a copy, and each copy gets the whole gradient. A replicated Sharded is such, and so is a plain operand of
// a sharded op. Every crossing from one kind to the other must be one of the four functions here that say so. They
// mark their nodes, by which OwnSources finds a crossing that the user has made without them.
//
// Backward passes stay in step because every rank records these in the same order, even for an empty part.
#pragma once

#include "autograd/node.h"
#include "dist/parts.h"
#include "dist/process_group.h"

namespace inlay::dist {

// How a whole is divided.
struct Split {
  bool operator==(const Split&) const = default;
  Shape shape_of_part(int rank) const;

  Shape shape;
  int axis = 0;
  Parts parts;
};

std::string described(const Split& split);
// Collective: the split that has these parts, in the order of the ranks.
Split split_of_parts(ProcessGroup& process_group, const Tensor& part, int64_t axis);

// Says that x, if it has a node, is the result of a crossing to that kind.
Tensor marked(core::Node::Among kind, Tensor x);

Tensor narrowed(const Tensor& x, int axis, Part part);

// ---- Own to own ----

Tensor reduced(ProcessGroup& process_group, const Tensor& x, Reduce how);
// This rank's part of the reduction of tensors of the split's shape.
Tensor reduced_and_scattered(ProcessGroup& process_group, const Tensor& x, const Split& split, Reduce how);
Tensor gathered(ProcessGroup& process_group, const Tensor& part, const Split& split);
Tensor sent_from(ProcessGroup& process_group, const Tensor& x, int root);
// This rank's part under another division of the same whole.
Tensor moved_between(ProcessGroup& process_group, const Tensor& part, const Split& from, const Split& to);
// Sends sent[r] of the axis to rank r, and puts what comes from rank r at received[r]. The sizes must be known to
// match.
Tensor dealt(ProcessGroup& process_group, const Tensor& x, int axis, const Parts& sent, const Parts& received);

// ---- Own to common ----

Tensor sum_to_common(ProcessGroup& process_group, const Tensor& x);
Tensor gather_to_common(ProcessGroup& process_group, const Tensor& part, const Split& split);

// ---- Common to own. These send nothing until the backward pass, and share the elements. ----

Tensor whole_to_own(ProcessGroup& process_group, const Tensor& whole);
Tensor part_to_own(ProcessGroup& process_group, const Tensor& whole, int axis, const Parts& parts);

}  // namespace inlay::dist
