// The rules of vmap. Each calls its op once, with the batch as a leading axis. A rule declines a call whose shapes are
// wrong, so that the op's own code reports them as they are in one sample.
#include "inlay/linalg.h"
#include "inlay/movement.h"
#include "transforms/rules.h"

namespace inlay::core {
namespace {

Tensors as_batches(Level& level, Tensors results, const Tensors& inputs) {
  for (Tensor& result : results) {
    if (result.defined()) result = batched(level, shares_storage(result, inputs) ? result.clone() : result);
  }
  return results;
}

Tensors run_on_batches(const Invocation& call, Level& level, const Tensors& inputs) {
  return as_batches(level, call(inputs), inputs);
}

// A 0-d tensor yields to the dtype and the device of the others, which a batch of them would not.
void keep_rank_of_scalars(const Invocation& call, const Level& level, Tensors& values) {
  const Tensors& in = call.tensors();
  const auto is_batch_of_scalars = [&](const Tensor& t) { return is_of(level, t) && impl(t).rank() == 0; };
  if (std::ranges::none_of(in, is_batch_of_scalars)) return;
  std::vector<Input> operands;
  for (const Tensor& t : in) {
    if (t.defined()) operands.emplace_back(t);
  }
  const DType dtype = result_type({operands.front(), operands[operands.size() / 2], operands.back()});
  const bool only_stores = is_among(call.name(), {"masked_fill", "masked_fill_", "fill_", "copy_"});
  const Device device = call.name() == "copy_" ? in[0].device() : common_device(operands);
  for (size_t i = call.op().writes ? 1 : 0; i < in.size(); ++i) {
    if (!is_batch_of_scalars(in[i])) continue;
    if (!only_stores && in[i].dtype() != bool_) values[i] = values[i].to(dtype);
    values[i] = values[i].to(device);
  }
}

Tensors batch_elementwise(const Invocation& call, Level& level) {
  const Tensors& in = call.tensors();
  Shape shape;
  for (const Tensor& t : in) {
    if (t.defined()) shape = broadcast_shapes(shape, impl(t).shape());
  }
  if (call.op().writes) {
    if (shape != impl(in[0]).shape()) fail("the shape {} does not broadcast to the target's, {}", shape, in[0].shape());
    prepare_target(level, in[0]);
  }
  Tensors values;
  values.reserve(in.size());
  for (const Tensor& t : in) values.push_back(lined_up(level, t, rank_of(shape)));
  keep_rank_of_scalars(call, level, values);
  if (!call.op().writes) return run_on_batches(call, level, values);
  call(values);
  return {in[0]};
}

Tensors batch_copy(const Invocation& call, Level& level) {
  const Tensors values = values_of(level, call.tensors());
  const Tensor out = call.first_result(values);
  return {shares_storage(out, values) ? call.tensors()[0] : batched(level, out)};
}

Tensors batch_along_axes(const Invocation& call, Level& level, const Shape& axes) {
  Tensors values = values_of(level, call.tensors());
  const bool is_scalar = impl(call.tensors()[0]).rank() == 0;
  if (is_scalar) values[0] = values[0].unsqueeze(1);
  Axes moved;
  for (const int64_t axis : axes) moved.push_back(axis + 1);
  Tensors results = (call.has("axes") ? call.with("axes", moved) : call.with("axis", moved[0]))(values);
  for (Tensor& result : results) {
    if (is_scalar) result = result.reshape({level.size});
  }
  return as_batches(level, std::move(results), values);
}

Tensors batch_masked_softmax(const Invocation& call, Level& level) {
  const Tensor& x = call.tensors()[0];
  const Tensor& mask = call.tensors()[1];
  if (x.dim() == 0 || !broadcasts_to(mask.shape(), x.shape())) return {};
  const int64_t axis = wrap_axis(*call.find<int64_t>("axis"), impl(x).rank()) + 1;
  return run_on_batches(call.with("axis", axis), level,
                        {with_batch_axis(level, x), lined_up(level, mask, impl(x).rank())});
}

Tensors batch_cat(const Invocation& call, Level& level) {
  const int rank = impl(call.tensors()[0]).rank();
  Tensors values;
  for (const Tensor& t : call.tensors()) {
    if (rank == 0 || t.dim() != rank) return {};
    values.push_back(with_batch_axis(level, t));
  }
  const int64_t axis = wrap_axis(*call.find<int64_t>("axis"), rank) + 1;
  return run_on_batches(call.with("axis", axis), level, values);
}

Tensors batch_search(const Invocation& call, Level& level) {
  const Tensor& sorted = call.tensors()[0];
  const Tensor& wanted = call.tensors()[1];
  if (!is_of(level, sorted) && sorted.dim() == 1) return run_on_batches(call, level, values_of(level, call.tensors()));
  if (!wanted.defined() || sorted.dim() == 0 || (sorted.dim() > 1 && sorted.dim() != wanted.dim())) return {};
  const Shape shape = joined({level.size}, wanted.shape());
  const Shape rows = sorted.dim() == 1 ? Shape{level.size, wanted.numel()} : shape;
  const Tensor out = call.first_result({with_batch_axis(level, sorted), with_batch_axis(level, wanted).reshape(rows)});
  return {batched(level, out.reshape(shape))};
}

// A list of slices that differs between samples is an index for each element.
Tensors batch_reducing_write(const Invocation& call, Level& level) {
  const Tensor& x = call.tensors()[0];
  const Tensor& index = call.tensors()[1];
  const Tensor& source = call.tensors()[2];
  const bool is_by_slices = call.name() == "index_reduce";
  if (x.dim() == 0 || source.dim() != x.dim() || index.dim() != (is_by_slices ? 1 : x.dim())) return {};
  const int64_t axis = wrap_axis(*call.find<int64_t>("axis"), impl(x).rank());
  Tensors values = {with_batch_axis(level, x), with_batch_axis(level, index), with_batch_axis(level, source)};
  if (!is_by_slices) return run_on_batches(call.with("axis", axis + 1), level, values);
  if (source.shape() != splice(x.shape(), static_cast<int>(axis), 1, index.shape())) return {};
  const Shape along_axis = splice(repeated(1, impl(x).rank()), static_cast<int>(axis), 1, index.shape());
  const Tensor picks = values[1].reshape(joined({level.size}, along_axis)).expand(values[2].shape());
  return {batched(level, values[0].scatter_reduce(axis + 1, picks, values[2], *call.find<std::string_view>("reduce"),
                                                  *call.find<bool>("include_self")))};
}

// For an op to which any axes before the last `count` are a batch already.
Tensors batch_leading_axes(const Invocation& call, Level& level, int count) {
  const Tensors& in = call.tensors();
  const auto is_batched = [&](const Tensor& t) { return is_of(level, t); };
  if (in[0].dim() < count || std::any_of(in.begin() + 1, in.end(), is_batched)) return {};
  return run_on_batches(call, level, values_of(level, in));
}

// Both get the same rank, so that the op cannot take matrices for vectors.
Tensors batch_pair_of_matrices(const Invocation& call, Level& level) {
  const Tensor& a = call.tensors()[0];
  Tensor b = call.tensors()[1];
  if (a.dim() < 2 || b.dim() == 0) return {};
  const bool takes_vectors = is_among(call.name(), {"solve", "lstsq"});
  const bool are_vectors = takes_vectors && (b.dim() == 1 || b.shape() == subshape(a.shape(), 0, impl(a).rank() - 1));
  if (b.dim() == 1 && !are_vectors) return {};
  const int rank = std::max(impl(a).rank(), impl(b).rank() + (are_vectors ? 1 : 0));
  const auto matrices = [&](const Tensor& t, bool is_vector) {
    const Shape shape = padded_to(is_vector ? joined(t.shape(), {1}) : t.shape(), rank);
    return value_of(level, t).reshape(joined({is_of(level, t) ? level.size : 1}, shape));
  };
  Tensors results = call({matrices(a, false), matrices(b, are_vectors)});
  if (are_vectors) results[0] = results[0].squeeze(-1);
  // The rank and the singular values of lstsq are of `a` alone.
  for (size_t i = 2; i < results.size(); ++i) {
    const Shape own = subshape(results[i].shape(), 1 + rank - impl(a).rank(), impl(results[i]).rank());
    results[i] = results[i].reshape(joined({results[i].size(0)}, own)).expand(joined({level.size}, own));
  }
  return as_batches(level, std::move(results), {});
}

// The samples join the op's own batch.
Tensors batch_windows(const Invocation& call, Level& level, bool has_batch) {
  Tensors values = values_of(level, call.tensors());
  if (!has_batch) return run_on_batches(call, level, values);
  const int64_t images = call.tensors()[0].size(0);
  values[0] = values[0].flatten(0, 1);
  return as_batches(level, {call.first_result(values).unflatten(0, {level.size, images})}, values);
}

// If each sample has its own weight, the samples become groups of channels.
Tensors batch_convolution(const Invocation& call, Level& level) {
  const Tensor& x = call.tensors()[0];
  const Tensor& weight = call.tensors()[1];
  const bool has_batch = x.dim() == weight.dim();
  const int sides = call.name()[call.name().size() - 2] - '0';
  if (weight.dim() != sides + 2 || (!has_batch && x.dim() != sides + 1) || is_of(level, call.tensors()[2])) return {};
  if (!is_of(level, weight)) return batch_windows(call, level, has_batch);
  if (level.size == 0 || call.tensors()[2].defined()) return {};

  const int channels = has_batch ? 1 : 0;
  const Tensor images = with_batch_axis(level, x).movedim(0, channels).flatten(channels, channels + 1);
  const Invocation grouped = call.with("groups", *call.find<int64_t>("groups") * level.size);
  const Tensor out = grouped.first_result({images, value_of(level, weight).flatten(0, 1), {}});
  return {batched(level, out.unflatten(channels, {level.size, out.size(channels) / level.size}).movedim(channels, 0))};
}

Tensors batch_pooling(const Invocation& call, Level& level) {
  const int rank = impl(call.tensors()[0]).rank();
  if (call.name() == "interpolate") return rank < 3 ? Tensors() : batch_windows(call, level, true);
  if (call.name().find("pool") == std::string_view::npos) return {};
  const int sides = call.name()[call.name().size() - 2] - '0';
  return rank == sides + 1 || rank == sides + 2 ? batch_windows(call, level, rank == sides + 2) : Tensors();
}

}  // namespace

std::optional<Shape> working_axes(const Invocation& call) {
  const OpKind kind = call.op().kind;
  // What an `order` means depends on how many axes are named.
  const bool is_reduction = kind == OpKind::reduction && !call.has("order");
  if (call.op().writes || !call.has_one_tensor()) return std::nullopt;
  const int rank = impl(call.tensors()[0]).rank();
  if (const auto* axis = call.find<int64_t>("axis")) {
    if (is_reduction || kind == OpKind::same_shape || call.name() == "topk") return Shape{wrap_axis(*axis, rank)};
  } else if (const auto* axes = call.find<Axes>("axes"); axes != nullptr && is_reduction) {
    const AxisSet named = axis_set(*axes, rank);
    return rank == 0 ? Shape{0} : axis_list(named, rank);
  }
  return std::nullopt;
}

Tensors by_batching_rule(const Invocation& call, Level& level) {
  const std::string_view name = call.name();
  const OpKind kind = call.op().kind;
  if (kind == OpKind::elementwise) return batch_elementwise(call, level);
  if (is_a_copy(call)) return batch_copy(call, level);
  if (kind == OpKind::view) return {};
  if (const std::optional<Shape> axes = working_axes(call)) return batch_along_axes(call, level, *axes);
  if (is_convolution(call)) return batch_convolution(call, level);
  if (kind == OpKind::window && call.has_one_tensor()) return batch_pooling(call, level);
  if (name == "cat") return batch_cat(call, level);
  if (name == "searchsorted") return batch_search(call, level);
  if (is_among(name, {"scatter_reduce", "index_reduce"})) return batch_reducing_write(call, level);
  if (name == "masked_softmax") return batch_masked_softmax(call, level);
  if (name == "layer_norm") return batch_leading_axes(call, level, rank_of(*call.find<Shape>("shape")));
  if (is_among(name, {"solve", "lstsq", "cdist"})) return batch_pair_of_matrices(call, level);
  if (is_among(name, {"inv", "det", "slogdet", "cholesky", "qr", "eigh", "eigvalsh", "svd", "svdvals", "pinv",
                      "matrix_rank", "eig", "eigvals", "lu_factor", "matrix_exp", "tril", "triu"}))
    return batch_leading_axes(call, level, 2);
  return {};
}

}  // namespace inlay::core
