#include "transforms/real_function.h"

#include <algorithm>

#include "inlay/creation.h"
#include "inlay/transforms.h"
#include "tensor/input.h"

namespace inlay::core {

using detail::Tensors;

namespace {

DType widest(DType dtype) {
  if (is_complex(dtype)) return complex128;
  return is_floating_point(dtype) ? float64 : dtype;
}

size_t real_count(const Tensor& t) {
  if (is_complex(t.dtype())) return 2 * t.numel();
  return is_floating_point(t.dtype()) ? t.numel() : 0;
}

Reals flatten(const Tensors& tensors) {
  Reals reals;
  for (const Tensor& t : tensors) {
    if (real_count(t) == 0) continue;
    const Array host = impl(t).copy(widest(t.dtype()), {});
    reals.insert(reals.end(), host.view().as<double>(), host.view().as<double>() + real_count(t));
  }
  return reals;
}

// Tensors without reals are passed on as they are.
Tensors unflatten(const Reals& reals, const Tensors& like) {
  Tensors tensors;
  auto next = reals.begin();
  for (const Tensor& t : like) {
    if (!is_differentiable(t.dtype())) {
      tensors.push_back(t);
      continue;
    }
    const Tensor host = allocate(t.shape(), widest(t.dtype()), {});
    std::copy_n(next, real_count(t), view_of(host).as<double>());
    next += static_cast<ptrdiff_t>(real_count(t));
    tensors.push_back(host.to(t.device()));
  }
  return tensors;
}

Tensors as_leaves(Tensors tensors) {
  for (const Tensor& t : tensors)
    if (is_differentiable(t.dtype())) t.requires_grad_();
  return tensors;
}

// The coordinates of the element at a row-major position.
Shape coordinates(int64_t position, const Shape& shape) {
  Shape element = shape;
  for (int axis = rank_of(shape) - 1; axis >= 0; --axis) {
    element[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return element;
}

std::string name_of(size_t real, const Tensors& tensors, const RealFunction::Namer& namer) {
  size_t which = 0;
  while (real >= real_count(tensors[which])) {
    real -= real_count(tensors[which]);
    ++which;
  }
  const Tensor& tensor = tensors[which];
  const bool complex = is_complex(tensor.dtype());
  const auto position = static_cast<int64_t>(complex ? real / 2 : real);

  std::string name = namer(which);
  if (tensor.dim() > 0) name += ", element " + printable(coordinates(position, tensor.shape()));
  if (complex) name += real % 2 == 0 ? " (real part)" : " (imaginary part)";
  return name;
}

}  // namespace

Tensors call_on_copies(const detail::TensorsFunction& f, const Tensors& inputs) {
  Tensors copies;
  for (const Tensor& input : inputs) copies.push_back(input.clone());
  const OutsideScope outside;
  return f(copies);
}

Tensors pull_back(const Tensors& outputs, const Tensors& inputs, const Tensors& incoming, GradOptions options) {
  Tensors from;
  Tensors weights;
  Tensors to;
  for (size_t i = 0; i < std::min(outputs.size(), incoming.size()); ++i) {
    if (!outputs[i].requires_grad()) continue;
    if (outputs[i].shape() != incoming[i].shape()) return {};  // a mask has flipped, which the caller sees from this
    from.push_back(outputs[i]);
    weights.push_back(incoming[i]);
  }
  std::ranges::copy_if(inputs, std::back_inserter(to), [](const Tensor& t) { return t.requires_grad(); });
  options.retain_graph = true;
  options.materialize_grads = true;
  const Tensors found = grad(from, to, weights, options);
  Tensors gradients;
  auto next = found.begin();
  for (const Tensor& input : inputs) gradients.push_back(input.requires_grad() ? *next++ : zeros_like(input));
  return gradients;
}

RealFunction::RealFunction(detail::TensorsFunction f, const Tensors& inputs, Namer input_namer, Namer output_namer)
    : f_(std::move(f)),
      input_namer_(std::move(input_namer)),
      output_namer_(std::move(output_namer)),
      point_(flatten(inputs)) {
  inputs_ = as_leaves(unflatten(point_, inputs));
  outputs_ = call_on_copies(f_, inputs_);
  if (std::ranges::none_of(outputs_, [](const Tensor& t) { return is_differentiable(t.dtype()); }))
    fail("there is nothing to check: no output is floating or complex");
  value_ = flatten(outputs_);
}

std::optional<Reals> RealFunction::value_at(const Reals& direction, double scale) const {
  Reals moved = point_;
  for (size_t i = 0; i < moved.size(); ++i)
    if (direction[i] != 0) moved[i] += scale * direction[i];
  const Tensors outputs = call_on_copies(f_, as_leaves(unflatten(moved, inputs_)));
  const auto alike = [](const Tensor& a, const Tensor& b) { return a.shape() == b.shape() && a.dtype() == b.dtype(); };
  if (!std::ranges::equal(outputs, outputs_, alike)) return {};
  return flatten(outputs);
}

Reals RealFunction::gradient(const Reals& weights) const {
  return flatten(pull_back(outputs_, inputs_, as_outputs(weights), {}));
}

Reals RealFunction::tangent(const Reals& direction) const {
  Tensors tangents = unflatten(direction, inputs_);
  for (Tensor& tangent : tangents) {
    if (!is_differentiable(tangent.dtype())) tangent = Tensor();
  }
  return flatten(detail::jvp(f_, inputs_, tangents, current_caller()).tangent);
}

Tensors RealFunction::as_outputs(const Reals& values) const { return unflatten(values, outputs_); }

std::vector<std::pair<size_t, size_t>> RealFunction::input_ranges() const {
  std::vector<std::pair<size_t, size_t>> ranges;
  for (const Tensor& input : inputs_) {
    const size_t begin = ranges.empty() ? 0 : ranges.back().second;
    if (real_count(input) > 0) ranges.emplace_back(begin, begin + real_count(input));
  }
  return ranges;
}

bool RealFunction::has_narrow_output() const {
  return std::ranges::any_of(outputs_, [](const Tensor& t) { return t.dtype() != widest(t.dtype()); });
}

std::string RealFunction::input_name(size_t real) const { return name_of(real, inputs_, input_namer_); }
std::string RealFunction::output_name(size_t real) const { return name_of(real, outputs_, output_namer_); }

}  // namespace inlay::core
