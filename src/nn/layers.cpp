// The usual modules.
#include "inlay/layers.h"

#include <fmt/ranges.h>

#include <array>
#include <cmath>

#include "inlay/creation.h"
#include "inlay/random.h"
#include "nn/listing.h"
#include "ops/windows/sides.h"

namespace inlay::nn {

using namespace core;

namespace {

Tensor trained(const Tensor& values) { return values.clone().requires_grad_(); }

Tensor uniform(const Shape& shape, double reach) { return trained((rand(shape, for_new_layer()) * 2 - 1) * reach); }

// For a layer in which each output sums over so many inputs.
Tensor for_inputs(int64_t count, const Shape& shape) {
  return uniform(shape, count > 0 ? 1 / std::sqrt(static_cast<double>(count)) : 0);
}

Tensor filled_if(bool is_wanted, const Shape& shape, double value) {
  return is_wanted ? trained(full(shape, value, for_new_layer())) : Tensor();
}

void list_both(Members& members, Tensor& weight, Tensor& bias) {
  members.parameter("weight", weight);
  members.parameter("bias", bias);
}

// A mask of MultiheadAttention, as one that is added.
Tensor as_penalty(const Tensor& mask, DType dtype) {
  if (mask.dtype() != bool_) require_floating(mask, "a mask that is not bool");
  return mask.dtype() == bool_ ? zeros_like(mask, {dtype}).masked_fill_(mask, -INFINITY) : mask;
}

// Both masks as one for scaled_dot_product_attention, for keys of [batch, heads, keys, width].
Tensor joined_masks(const AttentionMasks& masks, const Tensor& keys) {
  Tensor padding = masks.key_padding_mask;
  Tensor pairs = masks.attn_mask;
  if (padding.defined()) {
    if (padded_to(padding.shape(), std::max<int>(2, padding.dim())) != Shape{keys.size(0), keys.size(2)})
      fail("the key_padding_mask must have shape [{}, {}], not {}", keys.size(0), keys.size(2), padding.shape());
    padding = padding.reshape({keys.size(0), 1, 1, keys.size(2)});
  }
  if (pairs.defined() && pairs.dim() == 3) pairs = pairs.unflatten(0, {keys.size(0), keys.size(1)});
  if (!padding.defined() || !pairs.defined()) {
    const Tensor& only = padding.defined() ? padding : pairs;
    return only.defined() && only.dtype() == bool_ ? ~only : only;
  }
  if (padding.dtype() == bool_ && pairs.dtype() == bool_) return ~(padding | pairs);
  return as_penalty(padding, keys.dtype()) + as_penalty(pairs, keys.dtype());
}

}  // namespace

Linear::Linear(int64_t in_features, int64_t out_features, bool has_bias, Caller caller) {
  const Scope scope("Linear", caller);
  weight = for_inputs(in_features, {out_features, in_features});
  if (has_bias) bias = for_inputs(in_features, {out_features});
}

void Linear::members(Members& members) { list_both(members, weight, bias); }

std::string Linear::label() const { return fmt::format("Linear({}, {})", weight.size(1), weight.size(0)); }

Embedding::Embedding(int64_t count, int64_t width, std::optional<int64_t> padding, Caller caller)
    : padding_idx(padding) {
  const Scope scope("Embedding", caller);
  weight = randn({count, width}, for_new_layer());
  if (padding) weight.select(0, *padding).zero_();
  weight.requires_grad_();
}

Tensor Embedding::operator()(const Tensor& ids, Caller caller) const {
  return padding_idx ? embedding(ids, weight, *padding_idx, caller) : embedding(ids, weight, caller);
}

void Embedding::members(Members& members) { members.parameter("weight", weight); }

std::string Embedding::label() const { return fmt::format("Embedding({}, {})", weight.size(0), weight.size(1)); }

Convolution::Convolution(int sides, bool is_transposed, int64_t in_channels, int64_t out_channels, const Sides& taps,
                         const ConvOptions& options, Caller caller)
    : sides_(sides), is_transposed_(is_transposed), options_(options) {
  const Scope scope("Convolution", caller);
  const int64_t groups = options.groups;
  if (groups < 1 || in_channels % groups != 0 || out_channels % groups != 0)
    fail("{} groups must divide both numbers of channels, {} and {}", groups, in_channels, out_channels);
  if (is_transposed && options.padding.is_same) fail(R"(a transposed one takes no padding of "same")");
  if (!is_transposed && each_side("output padding", options.output_padding, sides, 0) != repeated(0, sides))
    fail("only a transposed one takes an output padding");
  const Shape channels =
      is_transposed ? Shape{in_channels, out_channels / groups} : Shape{out_channels, in_channels / groups};
  const Shape shape = joined(channels, each_side("kernel size", taps, sides, 1));
  const int64_t inputs = checked_numel(subshape(shape, 1, sides + 2), float32);
  weight = for_inputs(inputs, shape);
  if (options.bias) bias = for_inputs(inputs, {out_channels});
}

Tensor Convolution::operator()(const Tensor& x, Caller caller) const {
  const ConvOptions& o = options_;
  if (is_transposed_) {
    const ConvTransposeFuncOptions options = {o.stride, o.padding.sides, o.output_padding, o.groups, o.dilation};
    if (sides_ == 1) return conv_transpose1d(x, weight, bias, options, caller);
    return sides_ == 2 ? conv_transpose2d(x, weight, bias, options, caller)
                       : conv_transpose3d(x, weight, bias, options, caller);
  }
  const ConvFuncOptions options = {o.stride, o.padding, o.dilation, o.groups};
  if (sides_ == 1) return conv1d(x, weight, bias, options, caller);
  return sides_ == 2 ? conv2d(x, weight, bias, options, caller) : conv3d(x, weight, bias, options, caller);
}

void Convolution::members(Members& members) { list_both(members, weight, bias); }

std::string Convolution::label() const {
  const int64_t all = weight.size(0);
  const int64_t grouped = weight.size(1) * options_.groups;
  return fmt::format("Conv{}{}d({}, {}, {})", is_transposed_ ? "Transpose" : "", sides_, is_transposed_ ? all : grouped,
                     is_transposed_ ? grouped : all, fmt::join(subshape(weight.shape(), 2, sides_ + 2), "x"));
}

BatchNorm::BatchNorm(int64_t channels, const BatchNormOptions& settings, Caller caller) : options(settings) {
  const Scope scope("BatchNorm", caller);
  weight = filled_if(options.affine, {channels}, 1);
  bias = filled_if(options.affine, {channels}, 0);
  if (!options.track_running_stats) return;
  running_mean = zeros({channels}, for_new_layer());
  running_var = ones({channels}, for_new_layer());
  num_batches_tracked = zeros({}, for_new_layer(int64));
}

Tensor BatchNorm::operator()(const Tensor& x, Caller caller) const {
  const bool uses_batch = is_training() || !running_mean.defined();
  Tensor out =
      batch_norm(x, running_mean, running_var, weight, bias, uses_batch, options.momentum, options.eps, caller);
  if (is_training() && num_batches_tracked.defined()) num_batches_tracked.add_(1);
  return out;
}

void BatchNorm::members(Members& members) {
  list_both(members, weight, bias);
  members.buffer("running_mean", running_mean);
  members.buffer("running_var", running_var);
  members.buffer("num_batches_tracked", num_batches_tracked);
}

LayerNorm::LayerNorm(const Sides& last_sizes, const NormOptions& options, Caller caller)
    : shape(last_sizes), eps(options.eps) {
  const Scope scope("LayerNorm", caller);
  weight = filled_if(options.affine, shape, 1);
  bias = filled_if(options.affine && options.bias, shape, 0);
}

void LayerNorm::members(Members& members) { list_both(members, weight, bias); }

GroupNorm::GroupNorm(int64_t group_count, int64_t channels, const NormOptions& options, Caller caller)
    : groups(group_count), eps(options.eps) {
  const Scope scope("GroupNorm", caller);
  if (groups < 1 || channels % groups != 0) fail("{} groups do not divide {} channels", groups, channels);
  weight = filled_if(options.affine, {channels}, 1);
  bias = filled_if(options.affine && options.bias, {channels}, 0);
}

void GroupNorm::members(Members& members) { list_both(members, weight, bias); }

RMSNorm::RMSNorm(const Sides& last_sizes, std::optional<double> epsilon, bool affine, Caller caller)
    : shape(last_sizes), eps(epsilon) {
  const Scope scope("RMSNorm", caller);
  weight = filled_if(affine, shape, 1);
}

void RMSNorm::members(Members& members) { members.parameter("weight", weight); }

MultiheadAttention::MultiheadAttention(int64_t width, int64_t head_count, const AttentionOptions& settings,
                                       Caller caller)
    : heads(head_count), options(settings), out_proj(width, width, false, caller) {
  const Scope scope("MultiheadAttention", caller);
  if (heads < 1 || width < 1 || width % heads != 0) fail("{} heads do not divide a width of {}", heads, width);
  in_proj_weight = uniform({3 * width, width}, std::sqrt(6.0 / static_cast<double>(4 * width)));
  in_proj_bias = filled_if(options.bias, {3 * width}, 0);
  out_proj.bias = filled_if(options.bias, {width}, 0);
}

Tensor MultiheadAttention::operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                                      const AttentionMasks& masks, Caller caller) const {
  const Scope scope("MultiheadAttention", caller);
  static constexpr OpInfo info = {"MultiheadAttention", OpKind::product, "query key value batch_first", false, false};
  const Argument arguments[] = {query, key, value, options.batch_first};
  std::optional<FollowedOp> followed;
  if (is_dry_run()) followed.emplace(info, arguments, scope.is_outermost());
  const bool has_batch = query.dim() == 3;
  if ((!has_batch && query.dim() != 2) || key.dim() != query.dim() || value.dim() != query.dim())
    fail("the inputs must all have three axes, or two, but their shapes are {}, {} and {}", query.shape(), key.shape(),
         value.shape());
  const auto batch_first = [&](const Tensor& t) { return options.batch_first || !has_batch ? t : t.transpose(0, 1); };
  const int64_t width = out_proj.weight.size(0);
  // As [batch, heads, length, width of a head].
  const auto projected = [&](const Tensor& x, int64_t part) {
    const auto own = [&](const Tensor& all) { return all.defined() ? all.narrow(0, part * width, width) : all; };
    const Tensor rows = linear(has_batch ? x : x.unsqueeze(0), own(in_proj_weight), own(in_proj_bias));
    return batch_first(rows).unflatten(2, {heads, width / heads}).transpose(1, 2);
  };
  const Tensor keys = projected(key, 1);
  const Tensor mixed =
      scaled_dot_product_attention(projected(query, 0), keys, projected(value, 2), joined_masks(masks, keys),
                                   is_training() ? options.dropout : 0, masks.is_causal);
  Tensor out = out_proj(batch_first(mixed.transpose(1, 2)).flatten(2));
  if (!has_batch) out = out.squeeze(0);
  if (followed) followed->note_result(out);
  return out;
}

void MultiheadAttention::members(Members& members) {
  members.parameter("in_proj_weight", in_proj_weight);
  members.parameter("in_proj_bias", in_proj_bias);
  members.module("out_proj", out_proj);
}

}  // namespace inlay::nn
