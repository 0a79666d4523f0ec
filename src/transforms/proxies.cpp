#include "transforms/proxies.h"

#include <algorithm>

#include "autograd/record.h"
#include "inlay/creation.h"
#include "lazy/threshold.h"
#include "ops/fused/steps.h"
#include "transforms/liveness.h"
#include "transforms/variables.h"

namespace inlay::core {
namespace {

int batch_axes(const Level& level) { return level.is_vmap() ? 1 : 0; }

// Whether it is row-major but for that many leading axes.
bool is_dense(const Layout& layout, int leading) {
  if (leading == 0) return layout.is_row_major();
  return Layout{subshape(layout.shape, leading, layout.rank()), subshape(layout.strides, leading, layout.rank())}
      .is_row_major();
}

Tensor densified(const Level& level, const Tensor& t) {
  return is_dense(impl(t).layout, batch_axes(level)) ? t : t.clone();
}

bool covers(const Impl& t, const Impl& whole, int leading) {
  if (t.layout.offset != 0 || t.rank() + leading != whole.rank()) return false;
  for (int axis = 0; axis < t.rank(); ++axis) {
    if (t.shape()[axis] != whole.shape()[axis + leading]) return false;
  }
  return t.layout.is_row_major();
}

// What a proxy shows of its storage's value, tangent or mask, in that dtype.
Tensor shown_by(const Impl& t, DType dtype, const Tensor& part, const Level& level) {
  Impl& whole = impl(part);
  const int leading = batch_axes(level);
  if (dtype == whole.dtype && covers(t, whole, leading)) return part;

  const int64_t parts_per_element = dtype == whole.dtype ? 1 : 2;
  const auto relayout = [&](const Layout& from) -> std::optional<Layout> {
    if (!is_dense(from, leading)) return std::nullopt;
    Layout out = {{}, {}, t.layout.offset + from.offset * parts_per_element};
    if (leading > 0) out.add_axis(from.shape[0], from.strides[0] * parts_per_element);
    for (int axis = 0; axis < t.rank(); ++axis) out.add_axis(t.shape()[axis], t.layout.strides[axis]);
    return out;
  };
  return Handle::wrap(make_view(whole, relayout(whole.layout).value(), dtype, relayout));
}

// Drops a mask that is set everywhere. It is not computed just for that.
void check_live_mask(Proxy& proxy) {
  if (proxy.is_live_checked || impl(underlying(proxy.live)).is_lazy()) return;
  proxy.is_live_checked = true;
  if (is_known_nonzero(proxy.live)) proxy.live = Tensor();
}

// The part of its storage's mask that a proxy shows.
Tensor live_mask_of(const Level& level, const Tensor& t) {
  Proxy& proxy = *proxy_of(t);
  if (!proxy.live.defined()) return {};
  const bool is_whole = shows_everything(level, t);
  if (!is_whole && is_all_live(t)) return {};
  check_live_mask(proxy);
  if (is_whole || !proxy.live.defined()) return proxy.live;

  const Impl& value = impl(proxy.value);
  if (impl(proxy.live).shape() != value.shape() || !impl(proxy.live).layout.is_row_major())
    proxy.live = proxy.live.expand(value.shape()).clone();
  if (impl(t).dtype == value.dtype) return shown_by(impl(t), bool_, proxy.live, level);
  // The two parts of a complex number are live together.
  return shown_by(impl(t), bool_, proxy.live.reshape({-1, 1}).expand({value.numel(), 2}).clone(), level);
}

// A detach() shows the value's own storage, so writing a value that has a tangent through it makes a proxy of that.
// The elements have then moved, and the value must follow them.
void follow_moved_value(const Proxy& proxy) {
  if (proxy.mask.defined()) return;  // the value of a read under a mask is of its own level
  while (const Proxy* moved = proxy_of(proxy.value)) {
    const bool is_of_outer_level = moved->level->start < proxy.level->start;
    if (is_of_outer_level) return;
    impl(proxy.value).storage = Ref<Storage>(impl(moved->value).storage);
  }
}

// How many levels lie within it.
int steps_out_to(const Level& level, const Storage& storage) {
  int steps = 0;
  for (const Level* at = thread_state.level; at != &level; at = at->outer.get(), ++steps) {
    if (at == nullptr) storage.require_elements();
  }
  return steps;
}

// All of the target's storage, with the history of the tensor that the target is a view of.
Tensor whole_storage_of(Impl& target) {
  Impl* root = &target;
  while (root->history.base) root = root->history.base.get();
  const int64_t count = root->storage->bytes() / element_size(root->dtype);
  if (root->layout.is_row_major() && root->layout.offset == 0 && root->numel() == count) return handle_of(*root);
  Tensor flat = wrap({root->storage, Layout::row_major({count}), root->dtype});
  if (root->storage->proxy() != nullptr || edge(*root) == nullptr) return flat;
  flat = flat.clone();
  view_window(flat, {root->layout, root->dtype}).copy_(handle_of(*root));
  return flat;
}

// For a target that has not depended on the level's inputs until now.
void make_proxy_of(Level& level, Impl& target) {
  Storage& storage = *target.storage;
  const bool is_from_outside = !level.has_made(storage.serial()) || storage.is_exposed();
  if (is_from_outside && level.is_of_backward_pass) fail<NeedsSeparatePasses>("the passes must run one at a time");
  if (is_from_outside)
    fail("{0} cannot write {1} into a tensor from outside its function; make the tensor inside, or return the value",
         level.name(), level.is_vmap() ? "the value of each sample" : "a value that has a tangent");
  const Tensor whole = whole_storage_of(target);
  const bool is_a_leaf = whole.is_leaf() && has_history(whole);
  Tensor value = level.is_vmap() ? with_batch_axis(level, whole) : whole;
  // A batch keeps its memory, which a detach() may show through another storage.
  const Proxy* before = storage.proxy();
  const bool is_own_batch = !level.is_vmap() && before != nullptr && before->level->is_vmap() && before->is_own;
  if (is_own_batch && !has_history(whole) && !has_tangent(whole)) {
    value = value.detach();
  } else {
    value = is_a_leaf ? copy_as_leaf(value) : value.clone();
  }
  Tensor tangent = level.is_vmap() ? Tensor() : zeros_like(value);
  Tensor live = level.is_vmap() ? Tensor() : zeros({}, {bool_, value.device()});
  if (storage.has_readers()) storage.prepare_write({0, storage.bytes()});
  storage.set_proxy(
      {.level = &level, .value = std::move(value), .tangent = std::move(tangent), .live = std::move(live)});
}

}  // namespace

OpenLevel::~OpenLevel() {
  level_->is_open = false;
  level_->leaves.clear();
}

Level* innermost_level(std::span<const Tensor> tensors) {
  Level* innermost = nullptr;
  int fewest_steps = INT32_MAX;
  for (const Tensor& t : tensors) {
    const Proxy* proxy = proxy_of(t);
    if (proxy == nullptr) continue;
    if (proxy->mask.defined()) settle(t);
    const Storage& storage = *impl(t).storage;
    const int steps = steps_out_to(*storage.proxy()->level, storage);
    follow_moved_value(*storage.proxy());
    if (steps >= fewest_steps) continue;
    innermost = storage.proxy()->level.get();
    fewest_steps = steps;
  }
  return innermost;
}

bool is_of(const Level& level, const Tensor& t) {
  const Proxy* proxy = proxy_of(t);
  return proxy != nullptr && proxy->level.get() == &level;
}

Tensor value_of(const Level& level, const Tensor& t) {
  if (!is_of(level, t)) return t;
  const Proxy& proxy = *proxy_of(t);
  follow_moved_value(proxy);
  return shown_by(impl(t), impl(t).dtype, proxy.value, level);
}

Tensor tangent_of(const Level& level, const Tensor& t) {
  if (!is_of(level, t) || thread_state.is_unrecorded) return {};
  return shown_by(impl(t), impl(t).dtype, proxy_of(t)->tangent, level);
}

Tangent live_tangent_of(const Level& level, const Tensor& t) {
  Tangent tangent = {tangent_of(level, t)};
  if (tangent.defined()) tangent.live = live_mask_of(level, t);
  return tangent;
}

void split_dual(const Level& level, const Tensor& t, Tensor& value, Tangent& tangent) {
  if (!t.defined()) return;
  const Impl& shown = impl(t);
  Proxy* proxy = shown.storage->proxy();
  if (proxy == nullptr || proxy->level.get() != &level) {
    value = t;
    return;
  }
  const Impl& whole = impl(proxy->value);
  const bool is_whole = shown.dtype == whole.dtype && covers(shown, whole, 0);
  value = is_whole ? proxy->value : shown_by(shown, shown.dtype, proxy->value, level);
  tangent.change = is_whole ? proxy->tangent : shown_by(shown, shown.dtype, proxy->tangent, level);
  if (proxy->live.defined()) tangent.live = live_mask_of(level, t);
}

bool is_all_live(const Tensor& t) {
  Proxy& proxy = *proxy_of(t);
  if (!proxy.live.defined()) return true;
  impl(underlying(proxy.live)).storage->complete();
  check_live_mask(proxy);
  return !proxy.live.defined();
}

bool shows_everything(const Level& level, const Tensor& t) {
  const Impl& value = impl(proxy_of(t)->value);
  return impl(t).dtype == value.dtype && covers(impl(t), value, batch_axes(level));
}

Tensor writable_live_mask(const Level& level, const Tensor& t) {
  Proxy& proxy = *proxy_of(t);
  const Impl& value = impl(proxy.value);
  if (!proxy.live.defined()) {
    proxy.live = ones(value.shape(), {bool_, value.device()});
  } else if (const Impl& live = impl(proxy.live); live.shape() != value.shape() || !live.layout.is_row_major() ||
                                                  live.is_shared() || !is_held_once(proxy.live)) {
    proxy.live = proxy.live.expand(value.shape()).clone();
  }
  proxy.is_live_checked = true;
  return shown_by(impl(t), bool_, proxy.live, level);
}

Tensors values_of(const Level& level, const Tensors& tensors) {
  Tensors values;
  values.reserve(tensors.size());
  for (const Tensor& t : tensors) values.push_back(value_of(level, t));
  return values;
}

Tensors tangents_of(const Level& level, const Tensors& tensors) {
  Tensors tangents;
  tangents.reserve(tensors.size());
  for (const Tensor& t : tensors) tangents.push_back(tangent_of(level, t));
  return tangents;
}

Tensor with_batch_axis(const Level& level, const Tensor& t) {
  return is_of(level, t) ? value_of(level, t) : t.expand(joined({level.size}, t.shape()));
}

Tensor lined_up(const Level& level, const Tensor& t, int rank) {
  Tensor value = value_of(level, t);
  if (!is_of(level, t) || impl(t).rank() >= rank) return value;
  return value.reshape(joined({level.size}, padded_to(impl(t).shape(), rank)));
}

Tensor with_proxy(Proxy&& proxy, const Shape& shape, const Impl& like) {
  // is_a_lazy_proxy looks into the value unchecked, so that must not be a handle to a read.
  if (is_a_read(proxy.value)) proxy.value = handle_of(impl(proxy.value));
  Ref<Storage> storage = Storage::reserve(like.device(), product(shape) * element_size(like.dtype));
  storage->set_proxy(std::move(proxy));
  return Handle::wrap(make_ref<Impl>(storage, Layout::row_major(shape), like.dtype));
}

void rebind(Impl& t, const Tensor& other) {
  static_cast<Array&>(t) = impl(other);
  t.history.base = {};
  t.history.window.reset();
}

Tensor batched(Level& level, const Tensor& value, Memory memory) {
  const Shape shape = value.shape();
  Proxy proxy = {&level, densified(level, value), {}, memory == Memory::own};
  if (impl(proxy.value).layout.may_overlap_itself()) proxy.is_own = false;
  return with_proxy(std::move(proxy), subshape(shape, 1, rank_of(shape)), impl(value));
}

Tensor dual(Level& level, Tensor value, Tangent tangent, Memory memory) {
  if (!tangent.defined()) return value;
  if (is_a_read(value)) value = handle_of(impl(value));
  if (!impl(value).layout.is_row_major()) value = value.clone();
  if (!impl(tangent.change).layout.is_row_major()) tangent.change = tangent.change.clone();
  const Impl& like = impl(value);
  if (tangent.live.defined() && is_plainly_nonzero(tangent.change)) tangent.live = Tensor();
  if (tangent.live.defined()) {
    // While a view of a large mask lived, each write to that mask would copy all of it.
    if (impl(tangent.live).history.base) tangent.live = lazy_clone(tangent.live);
    if (tangent.live.device() != like.device()) tangent.live = tangent.live.to(like.device());
  }
  return with_proxy({.level = &level,
                     .value = std::move(value),
                     .tangent = std::move(tangent.change),
                     .is_own = memory == Memory::own,
                     .live = std::move(tangent.live)},
                    like.shape(), like);
}

Tensor dual_result(Level& level, Tensor value, Tangent tangent, std::span<const Tangent> given) {
  if (!tangent.defined() || !value.defined() || !is_differentiable(impl(value).dtype)) return value;
  const Impl& like = impl(value);
  Tensor& change = tangent.change;
  if (impl(change).dtype != like.dtype) change = change.to(like.dtype);
  if (impl(change).device() != like.device()) change = change.to(like.device());
  // A sum, since a large one is lazy and a clone is not.
  if (impl(change).shape() != like.shape()) change = change.expand(like.shape()) + 0;
  const Storage* storage = impl(change).storage.get();
  const auto holds_it = [&](const Tangent& t) { return t.defined() && impl(t.change).storage.get() == storage; };
  if (std::ranges::any_of(given, holds_it)) change = change + 0;
  // A rule may compute the tangent from the value. The gradient by this value must not find that path.
  if (thread_state.grad && has_history(change) && has_history(value)) value = with_own_node(value);
  return dual(level, std::move(value), std::move(tangent));
}

void prepare_target(Level& level, const Tensor& target) {
  Impl& t = impl(target);
  {
    const Unjudged unjudged;
    const Write would_be(target, {});  // which refuses what cannot be written
  }
  t.prepare_write();
  const EnableGrad with_its_history;
  if (!is_of(level, target)) make_proxy_of(level, t);
  Proxy& proxy = *t.storage->proxy();
  if (!proxy.is_own && proxy.is_detached)
    fail("within vmap, a write through this detach() would be lost; write to the tensor itself, under NoGrad");
  if (!proxy.is_own) {
    proxy.value = proxy.value.clone();
    if (proxy.tangent.defined()) proxy.tangent = proxy.tangent.clone();
    proxy.is_own = true;
  }
  proxy.is_written = true;
}

Tensor remade(const Tensor& t, const Remake& value, const Remake& tangent, Memory memory) {
  Level* level = innermost_level({t});
  if (level == nullptr) {
    const AtLevel plain(nullptr);
    return value(t);
  }
  const Under under(*level);
  Tensor new_value = remade(densified(*level, value_of(*level, t)), value, tangent, memory);
  if (!new_value.defined()) return {};
  if (level->is_vmap()) return batched(*level, new_value, memory);
  const Tangent old = live_tangent_of(*level, t);
  if (!old.defined()) return new_value;
  return dual(*level, new_value, {remade(old.change, tangent, tangent, memory), old.live}, memory);
}

Tensor lazy_clone(const Tensor& t) {
  const Impl& source = impl(t);
  const bool can_wait = should_be_lazy(source.shape(), source.dtype, source.device(), {t}) && proxy_of(t) == nullptr &&
                        !(thread_state.grad && has_history(t));
  return can_wait ? lazy_cast(t, source.dtype) : t.clone();
}

bool is_held_once(const Tensor& t) {
  const Storage& storage = *impl(t).storage;
  return storage.holders() - storage.lazy_holders() == 1 && !storage.is_exposed();
}

bool is_simple(const Tensor& t) {
  const Proxy* proxy = proxy_of(t);
  if (proxy != nullptr) {
    const bool is_innermost = proxy->level.get() == thread_state.level && !proxy->level->is_vmap();
    if (!is_innermost || proxy->mask.defined() || has_proxy(proxy->value, proxy->tangent)) return false;
  }
  return !has_history(t);
}

bool shares_storage(const Tensor& t, std::span<const Tensor> others) {
  const Storage* storage = impl(t).storage.get();
  return std::ranges::any_of(
      others, [&](const Tensor& other) { return other.defined() && impl(other).storage.get() == storage; });
}

bool is_set_anywhere(const Tensor& mask) { return !is_meta(mask.device()) && underlying(mask).any().item<bool>(); }

Tensor underlying(const Tensor& t) {
  const Level* level = innermost_level({t});
  return level != nullptr ? underlying(value_of(*level, t)) : t;
}

Tensor readable(const Tensor& t) {
  const Level* level = innermost_level({t});
  if (level == nullptr) return t;
  if (level->is_vmap())
    fail<NeedsElements>(
        "within vmap each sample has its own value, so item() and to_vector() cannot give one; choose with where() or "
        "a "
        "mask, or return the tensor and read it after vmap");
  return readable(value_of(*level, t));
}

Shape batch_sizes() {
  Shape sizes;
  for (const Level* level = thread_state.level; level != nullptr; level = level->outer.get()) {
    if (level->is_vmap() && !level->is_of_backward_pass) sizes = joined({level->size}, sizes);
  }
  return sizes;
}

Tensor as_samples(const Tensor& batches) {
  Level* level = thread_state.level;
  if (level == nullptr) return batches;
  const Under under(*level);
  const Tensor outer = as_samples(batches);
  return level->is_vmap() && !level->is_of_backward_pass ? batched(*level, outer) : outer;
}

}  // namespace inlay::core
