// scaled_dot_product_attention: its checks, and the kernel's side of it.
#include <array>
#include <cmath>

#include "ops/attention/composition.h"
#include "ops/declarations.h"
#include "ops/rowwise/rows.h"

namespace inlay {

using namespace core;

namespace {

// The inputs as a kernel takes them.
class KernelInputs {
 public:
  KernelInputs(const Tensors& inputs, const AttentionOptions& options, const Tensor& out, const Array& stats) {
    const auto with_rows = [](const Tensor& t) { return impl(t).layout.strides[4] == 1 ? t : t.contiguous(); };
    held_ = {with_rows(inputs[0].detach()), with_rows(inputs[1].detach()), with_rows(inputs[2].detach()), Tensor()};
    if (inputs[3].defined()) {
      held_[3] = inputs[3].detach().expand(splice(inputs[0].shape(), 4, 1, {inputs[1].size(3)}));
      mask_ = view_of(held_[3]);
    }
    attention_ = {.query = view_of(held_[0]),
                  .key = view_of(held_[1]),
                  .value = view_of(held_[2]),
                  .mask = inputs[3].defined() ? &mask_ : nullptr,
                  .is_causal = options.is_causal,
                  .scale = static_cast<float>(options.scale),
                  .out = view_of(out),
                  .stats = stats.view()};
  }
  KernelInputs(const KernelInputs&) = delete;
  KernelInputs& operator=(const KernelInputs&) = delete;

  operator const kernels::Attention&() const { return attention_; }

 private:
  Tensors held_;
  kernels::View mask_;
  kernels::Attention attention_ = {};
};

bool give_by_kernel(Backward& b, const Tensors& inputs, const AttentionOptions& options, const Tensor& out,
                    const Array& stats) {
  const std::array grads = {empty_like(inputs[0]), empty_like(inputs[1]), empty_like(inputs[2])};
  if (!stats.backend().attention().attend_grad({view_of(grads[0]), view_of(grads[1]), view_of(grads[2])},
                                               RowMajor(b.grad()), KernelInputs(inputs, options, out, stats)))
    return false;
  for (size_t i = 0; i < grads.size(); ++i) b.give(i, grads[i]);
  return true;
}

Tensor attended(const Tensors& inputs, const AttentionOptions& options) {
  const Tensor& query = inputs[0];
  const bool is_empty = query.numel() == 0 || inputs[1].numel() == 0 || inputs[2].numel() == 0;
  const bool has_kernel = traits_of(query).has_attention && !has_proxy(inputs[1], inputs[2], inputs[3]);
  if (query.dtype() != float32 || !has_kernel || options.dropout > 0 || is_empty)
    return composed_attention(inputs, options);
  Tensor out = allocate(splice(query.shape(), 4, 1, {inputs[2].size(4)}), float32, query.device());
  const Array stats = Array::allocate(splice(query.shape(), 4, 1, {2}), float32, query.device());
  if (!stats.backend().attention().attend(KernelInputs(inputs, options, out, stats)))
    return composed_attention(inputs, options);
  if (Record record{out, {query, inputs[1], inputs[2], Input::if_defined(inputs[3])}}) {
    const std::array saved = {record.save(query), record.save(inputs[1]), record.save(inputs[2]),
                              record.save(inputs[3])};
    record([saved, options, stats, y = record.save(out)](Backward& b) {
      const bool suits_kernel = Backward::first_order() && !b.wants(3);
      if (suits_kernel &&
          give_by_kernel(b, {saved[0].get(), saved[1].get(), saved[2].get(), saved[3].get()}, options, y.get(), stats))
        return;
      give_by_composition(b, saved, [&](const Tensors& given) { return composed_attention(given, options); });
    });
  }
  return out;
}

// How the axes before the last two become [batch, heads, group].
class Grouping {
 public:
  Grouping(const Tensor& query, const Tensor& key, const Tensor& value)
      : rank_(static_cast<int>(std::max({query.dim(), key.dim(), value.dim()}))) {
    const Shape asking = leading(query);
    const Shape offered = leading(key);
    if (!can_broadcast(offered, leading(value)))
      fail("the key's shape, {}, does not fit the value's, {}", key.shape(), value.shape());
    const Shape shared = broadcast_shapes(offered, leading(value));
    heads_ = shared.back();
    const int64_t all_heads = asking.back() == 1 ? heads_ : asking.back();
    const bool heads_fit = heads_ > 0 ? all_heads % heads_ == 0 : all_heads == 0;
    if (!heads_fit || !can_broadcast(without_heads(asking), without_heads(shared)))
      fail("the query's shape, {}, does not fit the key's, {}; its heads must be a multiple of the key's",
           query.shape(), key.shape());
    group_ = heads_ > 0 ? all_heads / heads_ : 1;
    batch_ = broadcast_shapes(without_heads(asking), without_heads(shared));
  }

  // The whole shape of a tensor that has a matrix for each of the query's heads.
  Shape whole(int64_t rows, int64_t columns) const {
    const Shape shape = joined(batch_, {heads_ * group_, rows, columns});
    return subshape(shape, rank_of(shape) - rank_, rank_of(shape));
  }
  Tensor of_queries(const Tensor& t) const { return grouped(t, batch_, heads_, group_); }
  Tensor of_keys(const Tensor& t) const { return grouped(t, batch_, heads_, 1); }
  // It is expanded no further than it must be.
  Tensor of_mask(const Tensor& given) const {
    const Tensor mask = given.reshape(padded_to(given.shape(), std::max(rank_, 3)));
    const Shape batch = without_heads(leading(mask));
    const bool has_heads = mask.size(-3) != 1;
    return grouped(mask, product(batch) == 1 ? batch : batch_, has_heads ? heads_ : 1, has_heads ? group_ : 1);
  }

 private:
  Shape leading(const Tensor& t) const {
    const int rank = std::max(rank_, 3);
    return subshape(padded_to(t.shape(), rank), 0, rank - 2);
  }
  static Shape without_heads(const Shape& leading) { return subshape(leading, 0, rank_of(leading) - 1); }
  static Tensor grouped(const Tensor& t, const Shape& batch, int64_t heads, int64_t group) {
    return t.expand(joined(batch, {heads * group, t.size(-2), t.size(-1)}))
        .reshape({product(batch), heads, group, t.size(-2), t.size(-1)});
  }

  int rank_;
  Shape batch_;
  int64_t heads_ = 1;  // of the keys
  int64_t group_ = 1;
};

void require_operands(const Tensor& query, const Tensor& key, const Tensor& value) {
  require_floating(query, "the query");
  if (key.dtype() != query.dtype() || value.dtype() != query.dtype())
    fail<DTypeError>("the query, key and value are {}, {} and {}; cast them to one dtype with to()", query.dtype(),
                     key.dtype(), value.dtype());
  const bool are_matrices = std::min({query.dim(), key.dim(), value.dim()}) >= 2;
  if (!are_matrices || key.size(-1) != query.size(-1) || value.size(-2) != key.size(-2))
    fail("the shapes {}, {} and {} must be [..., queries, width], [..., keys, width] and [..., keys, any]",
         query.shape(), key.shape(), value.shape());
  require_device(key, query.device());
  require_device(value, query.device());
}

}  // namespace

Tensor core::op_scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                             const Tensor& mask, double dropout_p, bool is_causal,
                                             std::optional<double> scale) {
  require_operands(query, key, value);
  if (!(dropout_p >= 0 && dropout_p <= 1)) fail("dropout_p must be from 0 to 1, not {}", dropout_p);
  const Grouping grouping(query, key, value);
  Tensors inputs = {grouping.of_queries(widened(query)), grouping.of_keys(widened(key)),
                    grouping.of_keys(widened(value)), Tensor()};
  if (mask.defined()) {
    const Shape scores = grouping.whole(query.size(-2), key.size(-2));
    if (!broadcasts_to(mask.shape(), scores))
      fail("a mask of shape {} does not broadcast to the scores', {}", mask.shape(), scores);
    if (mask.dtype() != bool_) require_floating(mask, "a mask that is not bool");
    require_device(mask, query.device());
    inputs[3] = grouping.of_mask((mask.dtype() == bool_ ? mask : mask.to(inputs[0].dtype())).to(query.device()));
  }
  const double usual_scale = 1 / std::sqrt(static_cast<double>(std::max<int64_t>(query.size(-1), 1)));
  const Tensor out = attended(inputs, {is_causal, scale.value_or(usual_scale), dropout_p});
  return out.reshape(grouping.whole(query.size(-2), value.size(-1))).to(query.dtype());
}

}  // namespace inlay
