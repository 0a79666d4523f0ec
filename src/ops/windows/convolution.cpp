// The arguments of the convolutions, checked and brought to one form.
#include "ops/declarations.h"
#include "ops/windows/convolving.h"
#include "ops/windows/windows.h"

namespace inlay {

using namespace core;

namespace {

class Layer {
 public:
  Layer(int sides, const Tensor& x, const Tensor& weight, const Tensor& bias, const nn::Sides& stride,
        const nn::Sides& dilation, int64_t groups)
      : sides_(sides), x_(x), weight_(weight), bias_(bias) {
    require_images(x, sides);
    if (weight.dim() != sides + 2) fail("the weight must have {} axes, but its shape is {}", sides + 2, weight.shape());
    if (x.dtype() == bool_) fail<DTypeError>("is not defined for bool; cast it first, with to()");
    require_like_input("weight", weight);
    if (bias.defined()) require_like_input("bias", bias);
    if (groups < 1 || groups > INT32_MAX || weight.size(0) % groups != 0)
      fail("{} groups do not divide the first size of the weight, {}", groups, weight.shape());
    plan_.groups = groups;
    plan_.weight = as_volumes(weight.detach(), sides).shape();
    const Shape taps = each_side("weight's sides", subshape(weight.shape(), 2, sides + 2), sides, 1);
    const Shape strides = each_side("stride", stride, sides, 1);
    const Shape dilations = each_side("dilation", dilation, sides, 1);
    for (int side = 0; side < sides; ++side) slide(side) = {taps[side], strides[side], dilations[side]};
  }

  Tensor forward(const nn::Padding& padding) {
    const Tensor in = operand(x_);
    require_channels(plan_.weight[1] * plan_.groups, plan_.weight[0]);
    plan_.in = in.shape();
    plan_.out = splice(plan_.in, 1, 1, {plan_.weight[0]});
    const Shape widths = each_side("padding", padding.sides, sides_, 0);
    for (int side = 0; side < sides_; ++side) {
      Slide& along = slide(side);
      if (padding.is_same && along.stride != 1)
        fail(R"(a padding of "same" needs a stride of 1, not {})", along.stride);
      const int64_t both_ends = padding.is_same ? along.span() - 1 : 2 * widths[side];
      along.before = both_ends / 2;
      plan_.out[axis_of(side)] = windows_along(along, plan_.in[axis_of(side)] + both_ends);
    }
    return finished(convolved(plan_, in, operand(weight_)));
  }

  Tensor transposed(const nn::Sides& padding, const nn::Sides& output_padding) {
    const Tensor out = operand(x_);
    require_channels(plan_.weight[0], plan_.weight[1] * plan_.groups);
    plan_.out = out.shape();
    plan_.in = splice(plan_.out, 1, 1, {plan_.weight[1] * plan_.groups});
    const Shape widths = each_side("padding", padding, sides_, 0);
    const Shape extras = each_side("output padding", output_padding, sides_, 0);
    for (int side = 0; side < sides_; ++side) {
      Slide& along = slide(side);
      if (extras[side] >= std::max(along.stride, along.dilation))
        fail("the output padding, {}, must be less than the stride or the dilation", extras);
      along.before = widths[side];
      const int64_t reach =
          checked_numel({plan_.out[axis_of(side)], along.stride}, bool_) - along.stride + along.span();
      const int64_t length = reach - 2 * along.before + extras[side];
      if (length < 1) fail("a padding of {} leaves nothing of the result for an input of shape {}", widths, x_.shape());
      plan_.in[axis_of(side)] = length;
    }
    return finished(spread_to_input(plan_, out, operand(weight_)));
  }

 private:
  Slide& slide(int side) { return plan_.window[image_sides - sides_ + side]; }
  int axis_of(int side) const { return 2 + image_sides - sides_ + side; }

  void require_like_input(const char* name, const Tensor& t) const {
    if (t.dtype() != x_.dtype())
      fail<DTypeError>("the input is {} but the {} is {}; cast one with to()", x_.dtype(), name, t.dtype());
    require_device(t, x_.device());
  }
  void require_channels(int64_t taken, int64_t given) const {
    if (x_.size(-sides_ - 1) != taken)
      fail("a weight of shape {} in {} groups takes {} channels, but the input's shape is {}", weight_.shape(),
           plan_.groups, taken, x_.shape());
    if (bias_.defined() && bias_.shape() != Shape{given})
      fail("the bias must have shape [{}], not {}", given, bias_.shape());
  }

  Tensor operand(const Tensor& t) const {
    return as_volumes(traits_of(t).widens_half_products ? widened(t) : t, sides_);
  }
  Tensor finished(const Tensor& volumes) const {
    const Tensor out = like_input(volumes, x_, sides_);
    if (!bias_.defined()) return out.to(x_.dtype());
    return (out + bias_.reshape(joined(bias_.shape(), repeated(1, sides_)))).to(x_.dtype());
  }

  int sides_;
  const Tensor& x_;
  const Tensor& weight_;
  const Tensor& bias_;
  ConvolutionPlan plan_ = {};
};

}  // namespace

nn::Padding::Padding(std::string_view word, Caller caller) : sides(0), is_same(word == "same") {
  const Scope scope("Padding", caller, untraced);
  if (!is_same && word != "valid") fail(R"(the padding must be numbers, "valid" or "same", not "{}")", word);
}

Tensor core::convolution(int sides, const Tensor& x, const Tensor& weight, const Tensor& bias, const nn::Sides& stride,
                         const nn::Padding& padding, const nn::Sides& dilation, int64_t groups) {
  return Layer(sides, x, weight, bias, stride, dilation, groups).forward(padding);
}

Tensor core::transposed_convolution(int sides, const Tensor& x, const Tensor& weight, const Tensor& bias,
                                    const nn::Sides& stride, const nn::Sides& padding, const nn::Sides& output_padding,
                                    int64_t groups, const nn::Sides& dilation) {
  return Layer(sides, x, weight, bias, stride, dilation, groups).transposed(padding, output_padding);
}

}  // namespace inlay
