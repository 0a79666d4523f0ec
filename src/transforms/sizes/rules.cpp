// The sizes of a result, by the kind of its op. See Note [Proved sizes].
#include "transforms/sizes/rules.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tensor/shapes.h"

namespace inlay::named {

using namespace core;

namespace {

template <class... Names>
bool is_one_of(const Op& op, Names... names) {
  return ((std::string_view(op.info.name) == names) || ...);
}

int rank_in(const Sizes& x) { return static_cast<int>(x.size()); }

// A 0-d tensor answers to an axis, but has no size there.
int axis_in(const Sizes& x, int64_t axis) {
  if (axis < -rank_in(x) || axis >= rank_in(x)) throw Unproved();
  return static_cast<int>(axis < 0 ? axis + rank_in(x) : axis);
}

const Size& along(const Sizes& x, int64_t axis) { return x[axis_in(x, axis)]; }

// With `count` axes from `first` replaced.
Sizes spliced(Sizes x, int first, int count, const Sizes& middle) {
  x.insert(x.erase(x.begin() + first, x.begin() + first + count), middle.begin(), middle.end());
  return x;
}

Sizes replaced(const Sizes& x, int64_t axis, const Sizes& by) { return spliced(x, axis_in(x, axis), 1, by); }
Sizes followed_by(const Sizes& x, const Sizes& more) { return spliced(x, rank_in(x), 0, more); }
Sizes without_last(const Sizes& x, int count) { return {x.begin(), x.end() - std::min(count, rank_in(x))}; }

Size product_of(const Sizes& x) { return std::accumulate(x.begin(), x.end(), Size(1), std::multiplies()); }

Sizes reduced(const Sizes& x, AxisSet axes, bool keepdim) {
  Sizes out;
  for (int axis = 0; axis < rank_in(x); ++axis) {
    if (keepdim || !axes.contains(axis)) out.push_back(axes.contains(axis) ? 1 : x[axis]);
  }
  return out;
}

Size broadcast(const Size& a, const Size& b, Proof& proof) {
  if (proof.settles(a, 1)) return b;
  if (a.constant() || proof.settles(b, 1) || proof.settles(a, b)) return a;
  if (b.constant()) return b;
  const auto is_count = [&](const Size& size) {
    return std::ranges::count(std::span(proof.names).subspan(proof.given), size.text()) > 0;
  };
  if (!is_count(a) || !is_count(b)) return larger(a, b) * smaller(smaller(a, b), 1);  // 0 and 1 give 0
  proof.require_at_least(a, b);
  proof.require_at_least(b, a);
  const auto [first, second] = std::minmax(a, b, [](const Size& x, const Size& y) { return x.text() < y.text(); });
  proof.notes.insert(fmt::format("{} and {} are taken to be equal, since they broadcast", first.text(), second.text()));
  return first;
}

Sizes broadcast_all(const std::vector<Sizes>& shapes, Proof& proof) {
  Sizes out;
  for (const Sizes& x : shapes) {
    if (x.size() > out.size()) out.insert(out.begin(), x.size() - out.size(), 1);
    for (int axis = -rank_in(x); axis < 0; ++axis) out.end()[axis] = broadcast(out.end()[axis], x.end()[axis], proof);
  }
  return out;
}

Sizes reduction_rule(const Op& op) {
  const Sizes& x = op.tensors[0];
  Shape axes;
  if (const auto* several = op.find<Axes>("axes")) axes = *several;
  if (const auto* one = op.find<int64_t>("axis")) axes = {*one};
  const Sizes quantiles = op.find<Operand>("q") != nullptr ? op.tensors[1] : Sizes();
  const bool keepdim = op.shape.size() == quantiles.size() + x.size();
  return followed_by(quantiles, reduced(x, axis_set(axes, rank_in(x)), keepdim));
}

// Works out a size of -1.
Sizes completed(const Shape& wanted, const Size& total) {
  Sizes out = constants(wanted);
  const auto open = std::ranges::find(out, Size(-1));
  if (open != out.end()) *open = total / (0 - product_of(out));
  return out;
}

Sizes moved_axes(const Sizes& x, const Shape& from, const Shape& to) {
  if (from.empty()) return x;
  std::map<int, Size> by_place;
  for (int i = 0; i < rank_of(from); ++i) by_place[axis_in(x, to[i])] = along(x, from[i]);
  Sizes out = reduced(x, axis_set(from, rank_in(x)), false);
  for (const auto& [place, size] : by_place) out.insert(out.begin() + place, size);
  return out;
}

Size windows_in(const Size& length, const Size& least_length, int64_t stride, Proof& proof) {
  proof.require_at_least(length, least_length);
  const Size plain = proof.simplified(length);
  if (!plain.is_at_least(least_length))
    proof.notes.insert(fmt::format("it fails where {} is less than {}", plain.text(), least_length.text()));
  return (length - least_length + stride) / stride;
}

Sizes view_rule(const Op& op, Proof& proof) {
  Sizes x = op.tensors[0];
  if (is_one_of(op, "real", "imag", "conj")) return x;
  if (is_one_of(op, "reshape_as", "view_as", "expand_as")) return op.tensors[1];
  if (is_one_of(op, "reshape", "view")) return completed(op.get<Shape>("shape"), product_of(x));
  if (is_one_of(op, "unsqueeze")) return spliced(x, wrap_axis(op.get("axis"), rank_in(x) + 1), 0, {1});
  if (is_one_of(op, "t", "adjoint")) return x.size() < 2 ? x : moved_axes(x, {-1}, {-2});
  if (is_one_of(op, "movedim")) return moved_axes(x, op.get<Axes>("from"), op.get<Axes>("to"));
  if (is_one_of(op, "transpose")) {
    std::swap(x[axis_in(x, op.get("a"))], x[axis_in(x, op.get("b"))]);
    return x;
  }
  if (is_one_of(op, "squeeze")) {
    const AxisSet named = axis_set(op.get<Axes>("axes"), rank_in(x));
    for (int axis = rank_in(x) - 1; axis >= 0; --axis) {
      if (named.contains(axis) && proof.settles(x[axis], 1)) {
        x.erase(x.begin() + axis);
      } else if (named.contains(axis) && !x[axis].constant()) {
        throw Unproved();
      }
    }
    return x;
  }
  if (is_one_of(op, "permute")) {
    Sizes out;
    for (const int64_t axis : op.get<Shape>("axes")) out.push_back(along(x, axis));
    return out;
  }
  if (is_one_of(op, "flatten")) {
    const int first = axis_in(x, op.get("first"));
    const int end = axis_in(x, op.get("last")) + 1;
    return spliced(x, first, end - first, {product_of({x.begin() + first, x.begin() + end})});
  }
  if (is_one_of(op, "expand", "broadcast_to")) {
    Sizes out = constants(op.get<Shape>("shape"));
    for (int axis = -rank_in(x); axis < 0; ++axis) {
      if (out.end()[axis] == -1) out.end()[axis] = x.end()[axis];
    }
    return out;
  }
  if (is_one_of(op, "diagonal")) {
    const Size offset = op.get("offset");
    const Size height = along(x, op.get("rows")) + smaller(offset, 0);
    const Size length = smaller(height, along(x, op.get("columns")) - larger(offset, 0));
    const Sizes others = reduced(x, axis_set({op.get("rows"), op.get("columns")}, rank_in(x)), false);
    return followed_by(others, {larger(length, 0)});
  }

  const int axis = axis_in(x, op.get("axis"));
  if (is_one_of(op, "select", "unbind")) return replaced(x, axis, {});
  if (is_one_of(op, "unflatten")) return replaced(x, axis, completed(op.get<Shape>("sizes"), x[axis]));
  if (is_one_of(op, "narrow", "split", "chunk")) return replaced(x, axis, {op.shape[axis]});
  if (!is_one_of(op, "unfold")) throw Unproved();
  x[axis] = windows_in(x[axis], op.get("size"), op.get("step"), proof);
  return followed_by(x, {op.get("size")});
}

Sizes join_rule(const Op& op, Proof& proof) {
  Sizes x = op.tensors[0];
  const int rank = rank_of(op.shape);
  if (is_one_of(op, "stack")) return spliced(x, wrap_axis(op.get("axis"), rank), 0, {std::ssize(op.tensors)});
  if (is_one_of(op, "cat")) {
    const int axis = rank == 1 ? 0 : wrap_axis(op.get("axis"), rank);
    Size total = 0;
    for (const Sizes& part : op.tensors) {
      if (rank_in(part) != rank) continue;  // it has the shape [0]
      total = total + part[axis];
      x = part;
    }
    return replaced(x, axis, {total});
  }
  if (is_one_of(op, "repeat", "tile")) {
    const Shape counts = padded_to(op.get<Shape>("counts"), rank);
    x.insert(x.begin(), rank - rank_in(x), 1);
    for (int axis = 0; axis < rank; ++axis) x[axis] = x[axis] * counts[axis];
    return x;
  }
  if (is_one_of(op, "meshgrid")) {
    Sizes out;
    for (const Sizes& vector : op.tensors) out.push_back(product_of(vector));
    if (rank > 1 && op.get<std::string_view>("indexing") == "xy") std::swap(out[0], out[1]);
    return out;
  }
  if (!is_one_of(op, "repeat_interleave")) throw Unproved();
  const std::optional<int64_t> given = op.get<std::optional<int64_t>>("axis");
  if (!given) x = {product_of(x)};
  const int axis = axis_in(x, given.value_or(0));
  return replaced(x, axis, {op.tensors.size() == 2 ? proof.fresh_count() : x[axis] * op.get("count")});
}

Sizes masked_rule(const Op& op, Proof& proof) {
  const Sizes& x = op.tensors[0];
  if (is_one_of(op, "nonzero")) return {proof.count_of(op.get<TensorRef>("x").get(), x), rank_in(x)};
  if (!is_one_of(op, "masked_select", "masked_scatter")) throw Unproved();
  const Sizes both = broadcast_all({x, op.tensors[1]}, proof);
  return is_one_of(op, "masked_scatter") ? both : Sizes{proof.count_of(op.get<TensorRef>("mask").get(), both)};
}

Sizes indexed_rule(const Op& op, Proof& proof) {
  const Sizes& x = op.tensors[0];
  if (is_one_of(op, "one_hot"))
    return followed_by(x, {op.get("classes") == -1 ? proof.fresh_count() : op.get("classes")});
  const Sizes& index = op.tensors.back();
  if (is_one_of(op, "embedding")) return followed_by(x, {along(op.tensors[1], 1)});
  if (is_one_of(op, "gather", "take")) return index;
  if (is_one_of(op, "index_select")) return replaced(x, op.get("axis"), {product_of(index)});
  if (!is_one_of(op, "take_along_dim")) throw Unproved();
  const std::optional<int64_t> axis = op.get<std::optional<int64_t>>("axis");
  return axis ? broadcast_all({replaced(x, *axis, {1}), index}, proof) : Sizes{product_of(index)};
}

Sizes einsum_rule(const Op& op, Proof& proof) {
  std::string equation(op.get<std::string_view>("equation"));
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const std::string inputs = equation.substr(0, arrow) + ',';
  std::map<char, Size> by_letter;
  Sizes ellipsis;
  size_t start = 0;
  for (Sizes x : op.tensors) {
    std::string letters = inputs.substr(start, inputs.find(',', start) - start);
    start += letters.size() + 1;
    if (const size_t dots = letters.find("..."); dots != std::string::npos) {
      letters.erase(dots, 3);
      const auto first = x.begin() + static_cast<int>(dots);
      const auto end = first + (rank_in(x) - std::ssize(letters));
      ellipsis = broadcast_all({ellipsis, {first, end}}, proof);
      x.erase(first, end);
    }
    for (size_t axis = 0; axis < x.size(); ++axis) {
      Size& size = by_letter.try_emplace(letters[axis], 1).first->second;
      size = broadcast(size, x[axis], proof);
    }
  }
  std::string output = "...";
  for (const auto& [letter, size] : by_letter) {
    if (std::ranges::count(inputs, letter) == 1) output += letter;
  }
  if (arrow != std::string::npos) output = equation.substr(arrow + 2);
  Sizes out;
  for (size_t at = 0; at < output.size(); at += output[at] == '.' ? 3 : 1)
    out = followed_by(out, output[at] == '.' ? ellipsis : Sizes{by_letter.at(output[at])});
  return out;
}

Sizes product_rule(const Op& op, Proof& proof) {
  if (is_one_of(op, "einsum")) return einsum_rule(op, proof);
  const Sizes& a = op.tensors[0];
  const Sizes& b = op.tensors.back();
  if (is_one_of(op, "linear")) return replaced(a, -1, {along(op.tensors[1], 0)});
  if (is_one_of(op, "outer")) return followed_by(a, b);
  if (is_one_of(op, "cross")) return broadcast_all(op.tensors, proof);
  if (is_one_of(op, "vecdot")) return replaced(broadcast_all(op.tensors, proof), op.get("axis"), {});
  if (is_one_of(op, "tensordot")) {
    if (const int64_t* count = op.find<int64_t>("count"))
      return followed_by(without_last(a, static_cast<int>(*count)), {b.begin() + *count, b.end()});
    const auto rest = [](const Sizes& x, const Axes& axes) {
      return axes.empty() ? x : reduced(x, axis_set(axes, rank_in(x)), false);
    };
    return followed_by(rest(a, op.get<Axes>("of_a")), rest(b, op.get<Axes>("of_b")));
  }
  if (is_one_of(op, "MultiheadAttention", "scaled_dot_product_attention")) {
    const bool is_layer = is_one_of(op, "MultiheadAttention");
    const int length_axis = is_layer && !op.get<bool>("batch_first") ? 0 : -2;
    const auto batch_of = [&](const Sizes& x) { return replaced(replaced(x, length_axis, {1}), -1, {1}); };
    const Sizes shared = broadcast_all({batch_of(op.tensors[1]), batch_of(op.tensors[2])}, proof);
    Sizes out = broadcast_all({replaced(a, -1, {along(is_layer ? a : op.tensors[2], -1)}), shared}, proof);
    // The query's heads may be a multiple of the key's, which is not to broadcast.
    const int heads = is_layer && length_axis == 0 ? -2 : -3;
    if (rank_in(a) > 2 && along(out, heads).constant() && !along(a, heads).constant()) throw Unproved();
    return out;
  }
  const Sizes batch = broadcast_all({without_last(a, 2), without_last(b, 2)}, proof);
  if (is_one_of(op, "cdist")) return followed_by(batch, {along(a, -2), along(b, -2)});
  if (!is_one_of(op, "matmul", "dot", "mv", "mm", "bmm")) throw Unproved();
  const Sizes with_rows = a.size() > 1 ? followed_by(batch, {along(a, -2)}) : batch;
  return b.size() > 1 ? followed_by(with_rows, {b.back()}) : with_rows;
}

// The new length of one side of an image, counted from the end.
Size side_rule(const Op& op, int side, Proof& proof) {
  const auto on_side = [&](const Shape& each) { return each.size() == 1 ? each[0] : each[side]; };
  const auto option = [&](std::string_view name, int64_t otherwise) {
    const Axes* each = op.find<Axes>(name);
    return each == nullptr || each->empty() ? otherwise : on_side(*each);
  };
  const Size& length = along(op.tensors[0], side);
  if (const int64_t size = option("size", 0); size > 0) return size;
  if (const auto* factors = op.find<std::vector<double>>("scale_factor")) {
    constexpr int64_t parts = 1024;  // a product with such a fraction does not round
    const double factor = (factors->size() == 1 ? factors->front() : factors->end()[side]) * parts;
    if (factor != std::floor(factor) || factor > INT32_MAX) throw Unproved();
    return length * static_cast<int64_t>(factor) / parts;
  }

  const int64_t window = option("window", 0);  // 0 for a convolution
  const Size taps = window > 0 ? window : along(op.tensors.at(1), side);
  const Size span = (taps - 1) * option("dilation", 1) + 1;
  const int64_t stride = option("stride", window);
  const auto* padding = op.find<nn::Padding>("padding");
  if (padding != nullptr && padding->is_same) return length;
  const int64_t width = padding != nullptr ? on_side(padding->sides) : option("padding", 0);
  if (op.find<Axes>("output_padding") != nullptr)
    return length * stride + (span - stride - 2 * width + option("output_padding", 0));
  if (window == 0 || !op.get<bool>("ceil_mode")) return windows_in(length, span - 2 * width, stride, proof);
  // The last window may be short, but does not start in the padding.
  return smaller(windows_in(length, span - 2 * width - (stride - 1), stride, proof),
                 (length + (width + stride - 1)) / stride);
}

Sizes window_rule(const Op& op, Proof& proof) {
  Sizes x = op.tensors[0];
  const std::string_view name = op.info.name;
  if (name == "pad") {
    const auto& widths = op.get<std::vector<int64_t>>("sizes");
    for (size_t i = 0; i < widths.size(); ++i) x[x.size() - 1 - i / 2] = x[x.size() - 1 - i / 2] + widths[i];
    return x;
  }
  if (name != "interpolate" && !name.starts_with("conv") && name.find("_pool") == std::string_view::npos)
    throw Unproved();
  const int sides = name == "interpolate" ? rank_in(x) - 2 : name.end()[-2] - '0';
  for (int side = -sides; side < 0; ++side) x.end()[side] = side_rule(op, side, proof);
  if (!name.starts_with("conv")) return x;
  const Sizes& weight = op.tensors[1];
  return replaced(x, -sides - 1, {name.starts_with("conv_transpose") ? weight[1] * op.get("groups") : weight[0]});
}

Sizes other_rule(const Op& op, Proof& proof) {
  const Sizes& x = op.tensors[0];
  if (is_one_of(op, "inverse")) return x;
  if (is_one_of(op, "searchsorted")) return op.tensors[1];
  if (is_one_of(op, "det", "slogdet", "trace", "matrix_rank")) return without_last(x, 2);
  if (is_one_of(op, "eigh", "eigvalsh")) return op.result == 0 ? without_last(x, 1) : x;
  if (is_one_of(op, "multinomial")) return replaced(x, -1, {op.get("count")});
  if (is_one_of(op, "topk")) return replaced(x, op.get("axis"), {op.get("k")});
  if (is_one_of(op, "glu")) return replaced(x, op.get("axis"), {along(x, op.get("axis")) / 2});
  if (is_one_of(op, "cosine_similarity")) return replaced(broadcast_all(op.tensors, proof), op.get("axis"), {});
  if (is_one_of(op, "bincount")) return {larger(proof.fresh_count(), op.get("minlength"))};
  if (is_one_of(op, "diff") && !op.get<TensorRef>("prepend").get().defined() &&
      !op.get<TensorRef>("append").get().defined())
    return replaced(x, op.get("axis"), {larger(along(x, op.get("axis")) - op.get("n"), 0)});
  if (!is_one_of(op, "unique", "unique_consecutive")) throw Unproved();
  const std::optional<int64_t> axis = op.get<std::optional<int64_t>>("axis");
  if (op.result == 1) return axis ? Sizes{along(x, *axis)} : x;
  const Size count = op.result == 0 ? proof.fresh_count() : proof.meaning(proof.names.back(), 0);
  return op.result == 0 && axis ? replaced(x, *axis, {count}) : Sizes{count};
}

Size slice_length(const Slice& slice, const Size& length) {
  // So far from the start of the axis, or from its end.
  struct Place {
    int64_t offset;
    int64_t ends;
  };
  const int64_t step = std::clamp(slice.step.value.value_or(1), -max_bytes, max_bytes);
  const auto place = [&](Bound bound, Place otherwise) {
    if (!bound.value) return otherwise;
    // A slice that runs backwards is as long as its mirror image.
    const int64_t offset = std::clamp(step > 0 ? *bound.value : -1 - *bound.value, -max_bytes, max_bytes);
    return Place{offset, offset < 0 ? 1 : 0};
  };
  const Place first = {0, 0};
  const Place last = {0, 1};
  const Place start = place(slice.start, first);
  const Place stop = place(slice.stop, last);
  const auto between = [&](Place from, Place to) {
    return length * (to.ends - from.ends) + (Size(to.offset) - from.offset);
  };
  const auto up_to = [&](Place to) { return smaller(between(first, to), between(start, to)); };
  const bool is_whole = !slice.start.value && !slice.stop.value;
  const Size distance = is_whole ? length : larger(smaller(up_to(last), up_to(stop)), 0);
  return (distance + (std::abs(step) - 1)) / std::abs(step);
}

}  // namespace

size_t Op::place_of(std::string_view name) const {
  const std::string all = fmt::format(" {} ", info.parameters);
  const size_t at = all.find(fmt::format(" {} ", name));
  return at == std::string::npos ? at : std::ranges::count(std::string_view(all).substr(0, at), ' ');
}

Size Proof::meaning(const std::string& name, int64_t least) const {
  const size_t place = std::ranges::find(names, name) - names.begin();
  return Size::name(name, place, place < given ? least : 0);
}

Size Proof::simplified(const Size& size) const {
  return size.constant() ? size : parse_size(size.text(), [&](const std::string& name) { return meaning(name, 1); });
}

bool Proof::settles(const Size& a, const Size& b) {
  if (a != b && simplified(a) != simplified(b)) return false;
  require_at_least(a, b);
  require_at_least(b, a);
  return true;
}

void Proof::require_at_least(const Size& a, const Size& b) {
  if (!a.is_at_least(b)) needs.insert((a - b).text());
}

Size Proof::fresh_count() {
  int number = 1;
  while (std::ranges::count(names, fmt::format("count{}", number)) > 0) ++number;
  return meaning(names.emplace_back(fmt::format("count{}", number)), 0);
}

Size Proof::count_of(const Tensor& mask, const Sizes& shape) {
  if (mask.dtype() != bool_) return fresh_count();  // only writes to bools are noticed
  const auto [entry, is_new] = counted_masks.try_emplace({impl(mask).serial, text_of(shape)});
  if (is_new) entry->second = fresh_count();
  return entry->second;
}

bool has_fixed_count(const Op& op) {
  if (!is_one_of(op, "unbind", "chunk", "split") || op.place_of("sizes") != std::string::npos) return true;
  if (op.tensors.empty()) return false;
  const Sizes& x = op.tensors[0];
  return x.empty() || x[wrap_axis(op.get("axis"), rank_in(x))].constant().has_value();
}

Sizes sizes_of_result(const Op& op, Proof& proof) {
  const Sizes& x = op.tensors.at(0);
  switch (op.info.kind) {
    case OpKind::elementwise: return broadcast_all(op.tensors, proof);
    case OpKind::same_shape:
    case OpKind::creation: return x;
    case OpKind::reduction: return reduction_rule(op);
    case OpKind::view: return view_rule(op, proof);
    case OpKind::join: return join_rule(op, proof);
    case OpKind::masked: return masked_rule(op, proof);
    case OpKind::indexed: return indexed_rule(op, proof);
    case OpKind::product: return product_rule(op, proof);
    case OpKind::window: return window_rule(op, proof);
    case OpKind::loss:  // one in all, one for each element, or one for each list of classes
      if (op.shape.empty()) return {};
      return op.shape.size() == x.size() ? x : replaced(x, 1, {});
    default: return other_rule(op, proof);
  }
}

Sizes sizes_of_subscript(const Sizes& x, const Key& key, int first_picked, Proof& proof,
                         const std::function<Sizes(const Impl&)>& sizes_of) {
  using Kind = Handle::IndexKind;
  const auto axes_used = [](const Index& index) -> int64_t {
    const Tensor& t = Handle::tensor(index);
    if (t.defined()) return t.dtype() == bool_ ? t.dim() : 1;
    return Handle::kind(index) == Kind::integer || Handle::kind(index) == Kind::slice ? 1 : 0;
  };
  int64_t left_over = rank_in(x);
  for (const Index& index : key) left_over -= axes_used(index);

  Sizes kept;
  std::vector<Sizes> picked;
  auto next = x.begin();
  for (const Index& index : key) {
    const Kind kind = Handle::kind(index);
    const Tensor& t = Handle::tensor(index);
    if (kind == Kind::slice) kept.push_back(slice_length(Handle::slice(index), *next));
    if (kind == Kind::new_axis) kept.emplace_back(1);
    if (kind == Kind::ellipsis) kept.insert(kept.end(), next, next + left_over);
    if (kind == Kind::boolean) picked.push_back({proof.fresh_count()});  // on meta it is a mask like any other
    if (kind == Kind::tensor)
      picked.push_back(t.dtype() == bool_ ? Sizes{proof.count_of(t, sizes_of(impl(t)))} : sizes_of(impl(t)));
    next += kind == Kind::ellipsis ? left_over : axes_used(index);
  }
  kept.insert(kept.end(), next, x.end());
  return spliced(kept, first_picked, 0, broadcast_all(picked, proof));
}

}  // namespace inlay::named
