// Making sharded tensors, their properties, and their gradients.
#include <ostream>

#include "dist/declarations.h"
#include "dist/own_sources.h"
#include "dist/spread.h"
#include "inlay/autograd.h"
#include "inlay/print.h"
#include "tensor/impl.h"
#include "tensor/shapes.h"

namespace inlay::dist {

using namespace core;

namespace {

const Spread& property(const char* name, const Sharded& t, Caller caller) {
  const Scope scope(name, caller, untraced);
  return spread_of(t);
}

Split split_along(const Shape& shape, int64_t axis, const std::vector<int64_t>& sizes,
                  const ProcessGroup& process_group) {
  if (shape.empty()) fail("a 0-d tensor has no axis to be split along; use it as it is");
  const int along = wrap_axis(axis, rank_of(shape));
  return {shape, along, chosen_parts(shape[along], sizes, process_group.size())};
}

// After a check of the split.
Sharded copy_of_part(ProcessGroup& process_group, const Tensor& whole, const Split& split) {
  return as_sharded({&process_group, part_to_own(process_group, whole, split.axis, split.parts).clone(), split});
}

const char* history_of(const Tensor& x) {
  if (!x.requires_grad()) return "needs no gradient";
  return x.is_leaf() ? "is a leaf" : "has a history";
}

void backward_with(const Sharded& t, ShardedOperand gradient, const GradOptions& options, Caller caller) {
  const Scope scope("backward", caller, untraced);
  const Spread output = readable(spread_of(t));
  Value value = admit(gradient, *output.process_group);
  if (value.shape() != t.shape()) fail("the gradient has shape {}, but the output has {}", value.shape(), t.shape());
  const Operand share = output.is_common() ? whole_of(std::move(value)) : share_of(std::move(value), output.split);
  const OutsideScope outside;
  output.local.backward(share.tensor(), options, caller);
}

Sharded with_local(Spread spread, Tensor local) {
  spread.local = std::move(local);
  return as_sharded(std::move(spread));
}

}  // namespace

Sharded shard(const Tensor& whole, int64_t axis, const Group& group, Caller caller) {
  return shard(whole, axis, {}, group, caller);
}

Sharded shard(const Tensor& whole, int64_t axis, const std::vector<int64_t>& sizes, const Group& group, Caller caller) {
  const Scope scope("shard", caller);
  ProcessGroup& process_group = Access::process_group(group);
  Sharded result;
  process_group.check([&] {
    const Split split = split_along(whole.shape(), axis, sizes, process_group);
    result = copy_of_part(process_group, whole, split);
    return fmt::format("{}{} and {}", described(whole), result.requires_grad() ? " that needs a gradient" : "",
                       described(split));
  });
  return result;
}

Sharded from_local(const Tensor& part, int64_t axis, const Group& group, Caller caller) {
  const Scope scope("from_local", caller);
  ProcessGroup& process_group = Access::process_group(group);
  // A write that sends nothing has no check, so every rank must refuse it or none.
  std::optional<OwnSources> sources;
  bool is_in_doubt = false;
  const auto prepare = [&] {
    declare_own(part);
    if (process_group.size() > 1) is_in_doubt = sources.emplace(part).are_in_doubt();
    const bool can_be_written = is_writable(impl(part)) && !impl(part).layout.may_overlap_itself();
    return fmt::format("a part that {} and {}", can_be_written ? "can be written" : "is read-only or expanded",
                       history_of(part));
  };
  const bool is_any_in_doubt = process_group.check(prepare, is_in_doubt);
  if (sources) sources->require(process_group, is_any_in_doubt);
  return as_sharded({&process_group, part, split_of_parts(process_group, part, axis)});
}

Shape Sharded::shape(Caller caller) const { return property("shape", *this, caller).visible_shape(); }
int64_t Sharded::numel(Caller caller) const { return product(shape(caller)); }
DType Sharded::dtype(Caller caller) const { return property("dtype", *this, caller).local.dtype(); }
Device Sharded::device(Caller caller) const { return property("device", *this, caller).local.device(); }
Group Sharded::group(Caller caller) const { return Access::group(*property("group", *this, caller).process_group); }
bool Sharded::requires_grad(Caller caller) const { return local(caller).requires_grad(); }

Tensor Sharded::local(Caller caller) const {
  const Spread& spread = property("local", *this, caller);
  if (!spread.is_common()) declare_own(spread.local);
  return spread.local;
}

int64_t Sharded::size(int64_t axis, Caller caller) const {
  const Scope scope("size", caller, untraced);
  return stand_in(spread_of(*this)).size(axis);
}

std::optional<int64_t> Sharded::axis(Caller caller) const {
  const Spread& spread = property("axis", *this, caller);
  if (spread.is_common() || spread.is_held) return std::nullopt;
  return spread.split.axis;
}

int64_t Sharded::offset(Caller caller) const {
  const Spread& spread = property("offset", *this, caller);
  return spread.is_common() ? 0 : spread.own_part().start;
}

Tensor Sharded::full(Caller caller) const {
  const Scope scope("full", caller);
  return as_common(spread_of(*this));
}

Sharded::operator Tensor() const { return unsplit("conversion to Tensor", {{}, nullptr, 0}); }

Tensor Sharded::unsplit(const char* op, Caller caller) const {
  const Scope scope(op, caller, untraced);
  if (const std::optional<int64_t> along = axis())
    fail("this takes no sharded tensor, and one of shape {} is split along axis {}; {}", shape(), *along, remedy);
  return full();
}

Tensor Sharded::only_element(Caller caller) const {
  const Scope scope("item", caller);
  if (numel() != 1) fail("the tensor has shape {}, not one element", shape());
  return full();
}

Sharded Sharded::reshard(int64_t axis, const std::vector<int64_t>& sizes, Caller caller) const {
  const Scope scope("reshard", caller);
  const Spread spread = readable(spread_of(*this));
  ProcessGroup& process_group = *spread.process_group;
  if (spread.is_common()) return shard(spread.local, axis, sizes, Access::group(process_group));
  Split wanted;
  process_group.check([&] {
    wanted = split_along(spread.split.shape, axis, sizes, process_group);
    return "a new split";
  });
  return as_sharded({&process_group, moved_between(process_group, spread.local, spread.split, wanted), wanted});
}

Sharded op_to(const Sharded& t, DType dtype) { return with_local(spread_of(t), t.local().to(dtype)); }

Sharded op_to(const Sharded& t, Device device) { return with_local(spread_of(t), t.local().to(device)); }

Sharded op_clone(const Sharded& t) { return with_local(spread_of(t), t.local().clone()); }

Sharded op_contiguous(const Sharded& t) {
  // Always a copy if it is split, since a part may be row-major on one rank and not on another.
  return spread_of(t).is_common() ? with_local(spread_of(t), t.local().contiguous()) : t.clone();
}

Sharded Sharded::detach(Caller caller) const {
  const Scope scope("detach", caller);
  return with_local(spread_of(*this), local().detach());
}

Sharded Sharded::requires_grad_(bool wanted, Caller caller) const {
  local(caller).requires_grad_(wanted, caller);
  return *this;
}

Sharded Sharded::grad(Caller caller) const {
  Tensor gradient = local(caller).grad(caller);
  if (!gradient.defined()) return {};
  return with_local(spread_of(*this), std::move(gradient));
}

void Sharded::zero_grad(Caller caller) const { local(caller).zero_grad(caller); }

void Sharded::backward(const GradOptions& options, Caller caller) const {
  const Scope scope("backward", caller, untraced);
  if (numel() != 1)
    fail("the output has shape {}; reduce it to one element, or pass a gradient of that shape", shape());
  const Tensor whole = full();
  const OutsideScope outside;
  whole.backward(options, caller);
}

void Sharded::backward(const Sharded& gradient, const GradOptions& options, Caller caller) const {
  backward_with(*this, gradient, options, caller);
}

void Sharded::backward(const Tensor& gradient, const GradOptions& options, Caller caller) const {
  backward_with(*this, gradient, options, caller);
}

std::vector<Sharded> grad(const Sharded& output, const std::vector<Sharded>& inputs, const GradOptions& options,
                          Caller caller) {
  const Scope scope("grad", caller, untraced);
  if (output.numel() != 1) fail("the output has shape {}; reduce it to one element", output.shape());
  std::vector<Tensor> parts(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) parts[i] = inputs[i].local();
  parts = inlay::grad(output.full(), parts, options);
  std::vector<Sharded> gradients(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (parts[i].defined()) gradients[i] = with_local(spread_of(inputs[i]), parts[i]);
  }
  return gradients;
}

Tensor for_local(const Tensor& whole, const Group& group, Caller caller) {
  const Scope scope("for_local", caller);
  ShardedOperand operand = whole;
  return whole_to_own(Access::process_group(group), admit(operand, Access::process_group(group)).spread.local);
}

std::ostream& operator<<(std::ostream& out, const Sharded& tensor) {
  if (!tensor.defined()) return out << "sharded(undefined)";
  const Spread& spread = spread_of(tensor);
  if (spread.is_common()) return out << spread.local;
  const Part part = spread.own_part();
  out << fmt::format("sharded {}; rank {} has ", printable(tensor.shape()), spread.process_group->rank());
  if (!spread.is_held)
    return out << fmt::format("{}:{} of axis {}:\n", part.start, part.end(), spread.split.axis) << spread.local;
  if (part.size == 0) return out << "none of it";
  return out << "all of it:\n" << spread.local[0];
}

}  // namespace inlay::dist
