#include "transforms/proxies.h"

#include <algorithm>

#include "autograd/record.h"
#include "inlay/creation.h"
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

// What a proxy shows of its storage's value or tangent.
Tensor shown_by(const Impl& t, const Tensor& part, const Level& level) {
  Impl& whole = impl(part);
  const int leading = batch_axes(level);
  const bool has_its_shape =
      std::equal(t.shape().begin(), t.shape().end(), whole.shape().begin() + leading, whole.shape().end());
  if (has_its_shape && t.dtype == whole.dtype && t.layout.offset == 0 && t.layout.is_row_major()) return part;

  const int64_t parts_per_element = t.dtype == whole.dtype ? 1 : 2;
  const auto relayout = [&](const Layout& from) -> std::optional<Layout> {
    if (!is_dense(from, leading)) return std::nullopt;
    Layout out = {{}, {}, t.layout.offset + from.offset * parts_per_element};
    if (leading > 0) out.add_axis(from.shape[0], from.strides[0] * parts_per_element);
    for (int axis = 0; axis < t.rank(); ++axis) out.add_axis(t.shape()[axis], t.layout.strides[axis]);
    return out;
  };
  return Handle::wrap(make_view(whole, relayout(whole.layout).value(), t.dtype, relayout));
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
  value = is_a_leaf ? copy_as_leaf(value) : value.clone();
  Tensor tangent = level.is_vmap() ? Tensor() : zeros_like(value);
  if (storage.has_readers()) storage.prepare_write({0, storage.bytes()});
  storage.set_proxy({&level, std::move(value), std::move(tangent)});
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
    if (proxy_of(t) == nullptr) continue;
    settle(t);
    const Storage& storage = *impl(t).storage;
    const int steps = steps_out_to(*storage.proxy()->level, storage);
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
  return is_of(level, t) ? shown_by(impl(t), proxy_of(t)->value, level) : t;
}

Tensor tangent_of(const Level& level, const Tensor& t) {
  return is_of(level, t) && !thread_state.is_unrecorded ? shown_by(impl(t), proxy_of(t)->tangent, level) : Tensor();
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

Tensor with_proxy(Proxy proxy, const Shape& shape, const Impl& like) {
  // is_a_lazy_proxy looks into the value unchecked, so that must not be a handle to a read.
  proxy.value = handle_of(impl(proxy.value));
  Ref<Storage> storage = Storage::reserve(like.device(), product(shape) * element_size(like.dtype));
  const DType dtype = like.dtype;
  storage->set_proxy(std::move(proxy));
  return wrap({std::move(storage), Layout::row_major(shape), dtype});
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

Tensor dual(Level& level, const Tensor& value, const Tensor& tangent, Memory memory) {
  if (!tangent.defined()) return value;
  const Shape shape = value.shape();
  return with_proxy({&level, densified(level, value), densified(level, tangent), memory == Memory::own}, shape,
                    impl(value));
}

Tensor dual_result(Level& level, Tensor value, Tensor tangent, std::span<const Tensor> given) {
  if (!tangent.defined() || !value.defined() || !is_differentiable(value.dtype())) return value;
  if (tangent.dtype() != value.dtype()) tangent = tangent.to(value.dtype());
  if (tangent.device() != value.device()) tangent = tangent.to(value.device());
  // A sum, since a large one is lazy and a clone is not.
  if (tangent.shape() != value.shape()) tangent = tangent.expand(value.shape()) + 0;
  if (shares_storage(tangent, given)) tangent = tangent + 0;
  // A rule may compute the tangent from the value. The gradient by this value must not find that path.
  if (thread_state.grad && has_history(tangent) && has_history(value)) value = with_own_node(value);
  return dual(level, value, tangent);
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
  const Tensor old_tangent = tangent_of(*level, t);
  if (!old_tangent.defined()) return new_value;
  return dual(*level, new_value, remade(old_tangent, tangent, tangent, memory), memory);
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
