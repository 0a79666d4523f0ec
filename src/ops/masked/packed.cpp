#include "ops/masked/packed.h"

#include "autograd/record.h"
#include "inlay/creation.h"
#include "ops/declarations.h"
#include "ops/for_proxies.h"
#include "ops/fused/sinks.h"
#include "tensor/dry_run.h"

namespace inlay {

using namespace core;
using kernels::Elsewhere;
using kernels::Fault;
using kernels::View;

Packed::Packed(const Tensor& mask, const Shape& shape, kernels::PickedAxes axes, Device device)
    : length_(checked_numel(shape, bool_)), axes_(axes) {
  Impl& given = impl(mask);
  require_mask(given, device);
  kernels::PackedKernels& kernels = backend_of(device).packed();
  bits_ = Storage::allocate(device, kernels.packed_bytes(length_));
  const bool has_the_shape = given.shape() == shape;
  if (given.is_lazy() && has_the_shape && given.device() == device && pack_lazy(this->mask(), given)) return;
  const MaskSource set(given, device);
  if (has_the_shape) {
    kernels.pack(this->mask(), set.view());
  } else {
    kernels.pack(this->mask(), set.array().view(set.array().layout.expanded(shape)));
  }
}

int64_t Packed::count() const {
  if (is_dry_run()) return thread_state.dry_run->fresh_size();
  if (is_meta(bits_->device()))
    fail("the result's shape depends on the mask's values, which a meta tensor does not have");
  return bits_->backend().packed().count_set(mask());
}

void Packed::require_count(int64_t given, Fault::Kind kind) const {
  bits_->backend().packed().require_count(mask(), given, kind, thread_state.site);
}

namespace {

void select_rule(Backward& b, const Packed& packed, int64_t entries) {
  const Impl& g = impl(b.grad());
  constexpr int64_t sparse = 8;  // below one cell in this many, revisiting the picked cells beats a whole new tensor
  if (!Backward::first_order() || (b.has_buffer(0) && entries < packed.mask().length / sparse)) {
    const Tensor total = b.buffer(0);
    merge_into(total, packed, select(total, packed, entries) + b.grad(), entries);
    return;
  }
  const Tensor spread = allocate(b.shape_of(0), g.dtype, g.device());
  g.backend().packed().merge(view_of(spread), g.view(), packed.axes(), packed.mask(), Elsewhere::zero);
  b.give(0, spread);
}

void merge_rule(Backward& b, const Packed& packed, int64_t entries) {
  if (!Backward::first_order()) {
    if (b.wants(1)) b.give(1, select(b.grad(), packed, entries));
    if (!b.wants(0)) return;
    const Tensor rest = b.writable_grad();
    merge_into(rest, packed, Scalar(0), entries);
    b.give(0, rest);
    return;
  }
  const Impl& g = impl(b.grad());
  const Shape compact = packed.compact_shape(g.shape(), entries);
  const OptionalOutput picked(b.wants(1) ? allocate(compact, g.dtype, g.device()) : Tensor());
  const OptionalOutput rest(b.wants(0) ? b.room_for_grad() : Tensor());
  g.backend().packed().split(picked.view(), rest.view(), g.view(), packed.axes(), packed.mask());
  b.give(0, rest.tensor());
  b.give(1, picked.tensor());
}

void split_into(const Tensor& cells, const Impl& dense, const Packed& packed) {
  const View compact = view_of(cells);
  dense.backend().packed().split(&compact, nullptr, dense.view(), packed.axes(), packed.mask());
}

Tensor recorded_select(Tensor out, const Tensor& x, const Packed& packed, int64_t entries) {
  if (Record record{out, {x}})
    record([packed = record.hold(packed), entries](Backward& b) { select_rule(b, packed, entries); });
  return out;
}

Packed pack_whole(const Tensor& mask, const Shape& shape, Device device) {
  return {mask, shape, {0, rank_of(shape)}, device};
}

// [count, shape.size()]: the set cells of the mask, as if it had that shape.
Tensor coordinates(const Tensor& mask, const Shape& shape) {
  const Packed packed = pack_whole(mask, mask.shape(), mask.device());
  Tensor out = allocate({packed.count(), shape.size()}, int64, mask.device());
  impl(out).backend().packed().nonzero(view_of(out), packed.mask(), {shape.begin(), shape.size()});
  return out;
}

// The tensor, repeated to the shape that it has in common with the mask, on their common device.
Tensor broadcast_with(const Tensor& x, const Tensor& mask) {
  const Shape shape = broadcast_shapes(x.shape(), mask.shape());
  const Tensor there = x.to(common_device({x, mask}));
  return shape == x.shape() ? there : there.expand(shape);
}

}  // namespace

Tensor core::select(const Tensor& x, const Packed& packed, int64_t entries) {
  if (has_proxy(x)) {
    return linear_step_of_proxy(
        x, [&](const Tensor& part, int batch_axes) { return select(part, packed.behind_axes(batch_axes), entries); });
  }
  Impl& dense = impl(x);
  Tensor out = allocate(packed.compact_shape(dense.shape(), entries), dense.dtype, dense.device());
  split_into(out, dense, packed);
  return recorded_select(std::move(out), x, packed, entries);
}

Tensor core::select_all(const Tensor& x, const Packed& packed) {
  if (has_proxy(x)) return select(x, packed, packed.count());
  Impl& dense = impl(x);
  const int64_t entries = packed.count();
  Tensor out = allocate(packed.compact_shape(dense.shape(), entries), dense.dtype, dense.device());
  const bool is_fused = dense.is_lazy() && select_lazy(impl(out), dense, packed.axes(), packed.mask());
  if (!is_fused) split_into(out, dense, packed);
  return recorded_select(std::move(out), x, packed, entries);
}

void core::merge_into(const Tensor& target, const Packed& packed, Input values, int64_t entries) {
  if (has_proxy(target, values)) return merge_into_proxy(target, packed, values, entries);
  const Impl& self = impl(target);
  Write write(target, {values});
  Source source(values, self.device(), self.dtype);
  source.protect_from(self);
  source.place_in_memory();
  const Layout compact = source.array().layout.expanded(packed.compact_shape(self.shape(), entries));
  if (write.is_recorded())
    write.record([packed = write.hold(packed), entries](Backward& b) { merge_rule(b, packed, entries); });
  write.run([&](const View& out) {
    self.backend().packed().merge(out, source.array().view(compact), packed.axes(), packed.mask(), Elsewhere::keep);
  });
}

Tensor core::set_positions(const Tensor& mask) {
  return has_proxy(mask) ? set_positions_of_proxy(mask) : coordinates(mask, {mask.numel()}).squeeze(1);
}

Tensor core::op_nonzero(const Tensor& x) { return coordinates(x.to(bool_), x.shape()); }

Tensor core::op_masked_select(const Tensor& x, const Tensor& mask) {
  const Tensor dense = broadcast_with(x, mask);
  const Packed packed = pack_whole(mask, dense.shape(), dense.device());
  return select_all(dense, packed);
}

Tensor core::op_masked_scatter(const Tensor& x, const Tensor& mask, const Tensor& source) {
  return broadcast_with(x, mask).clone().masked_scatter_(mask, source);
}

Tensor core::op_masked_scatter_(const Tensor& x, const Tensor& mask, const Tensor& source) {
  const Impl& self = impl(x);
  if (!broadcasts_to(mask.shape(), self.shape()))
    fail("the mask's shape, {}, does not broadcast to the target's, {}", mask.shape(), self.shape());
  require_device(source, self.device());
  const Packed packed = pack_whole(mask, self.shape(), self.device());
  packed.require_count(source.numel(), Fault::Kind::source_too_short);
  merge_into(x, packed, source.dim() <= 1 ? source : source.flatten(), source.numel());
  return x;
}

}  // namespace inlay
