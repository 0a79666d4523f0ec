#include "ops/windows/convolving.h"

#include "inlay/creation.h"
#include "ops/rowwise/rows.h"

namespace inlay::core {
namespace {

using Unknown = kernels::Convolution::Unknown;

// The composition: products with the unfolded images, a few images at a time so that those take bounded memory.
class ByProducts {
 public:
  explicit ByProducts(const ConvolutionPlan& plan)
      : plan_(plan),
        rows_(product(subshape(plan.weight, 1, 5))),
        windows_(product(subshape(plan.out, 2, 5))),
        images_at_once_(std::max<int64_t>(1, most_unfolded / (plan.groups * rows_ * windows_))) {}

  void find_out(const Tensor& out, const Tensor& in, const Tensor& weight) const {
    for_each_part([&](auto part) { by_group(part(out)).copy_(matrices(weight).matmul(unfolded(part(in)))); });
  }

  void find_in(const Tensor& in, const Tensor& out, const Tensor& weight) const {
    for_each_part([&](auto part) {
      const Tensor padded = padded_zeros(part(in), computed(in.dtype()));
      const Tensor windows = windows_of(padded);
      const Tensor terms = matrices(weight).transpose().matmul(by_group(part(out))).reshape(windows.shape());
      // The windows overlap, but one tap of them all does not.
      for (int64_t tap = 0; tap < rows_ / plan_.weight[1]; ++tap) one_tap(windows, tap).add_(one_tap(terms, tap));
      part(in).copy_(inside(padded));
    });
  }

  void find_weight(const Tensor& weight, const Tensor& out, const Tensor& in) const {
    const Tensor sums = zeros_like(matrices(weight), {computed(weight.dtype())});
    for_each_part(
        [&](auto part) { sums.add_(widened(by_group(part(out)).matmul(unfolded(part(in)).transpose())).sum(0)); });
    matrices(weight).copy_(sums);
  }

 private:
  static constexpr int64_t most_unfolded = int64_t{1} << 25;  // elements

  // Calls body(part), where part(t) is some of the images of t.
  template <class Body>
  void for_each_part(const Body& body) const {
    for (int64_t first = 0; first < plan_.in[0]; first += images_at_once_)
      body([&](const Tensor& t) { return t.narrow(0, first, std::min(images_at_once_, plan_.in[0] - first)); });
  }

  Tensor matrices(const Tensor& weight) const { return weight.reshape({plan_.groups, -1, rows_}); }
  Tensor by_group(const Tensor& out) const { return out.reshape({out.size(0), plan_.groups, -1, windows_}); }

  Tensor padded_zeros(const Tensor& in, DType dtype) const {
    Shape shape = in.shape();
    for (int side = 0; side < image_sides; ++side) {
      const Slide& slide = plan_.window[side];
      shape[2 + side] =
          std::max(slide.before + shape[2 + side], (plan_.out[2 + side] - 1) * slide.stride + slide.span());
    }
    return zeros(shape, {dtype, in.device()});
  }
  Tensor inside(Tensor padded) const {
    for (int side = 0; side < image_sides; ++side)
      padded = padded.narrow(2 + side, plan_.window[side].before, plan_.in[2 + side]);
    return padded;
  }

  // As [images, channels, taps..., windows...].
  Tensor windows_of(Tensor padded) const {
    for (int side = 0; side < image_sides; ++side) {
      const Slide& slide = plan_.window[side];
      padded = padded.unfold(2 + side, slide.span(), slide.stride).narrow(2 + side, 0, plan_.out[2 + side]);
      padded = padded.unfold(-1, 1, slide.dilation).squeeze(-1);
    }
    return padded.permute({0, 1, 5, 6, 7, 2, 3, 4});
  }
  static Tensor one_tap(Tensor windows, int64_t tap) {
    for (int axis = 4; axis >= 2; --axis) {
      const int64_t taps = windows.size(axis);
      windows = windows.select(axis, tap % taps);
      tap /= taps;
    }
    return windows;
  }

  Tensor unfolded(const Tensor& in) const {
    const Tensor padded = padded_zeros(in, in.dtype());
    inside(padded).copy_(in);
    return windows_of(padded).reshape({in.size(0), plan_.groups, rows_, windows_});
  }

  const ConvolutionPlan& plan_;
  int64_t rows_;  // of the unfolded images, in one group
  int64_t windows_;
  int64_t images_at_once_;
};

// Fills the one of the three that is unknown, which is new.
void solve_for(Unknown unknown, const ConvolutionPlan& plan, const Tensor& out, const Tensor& in,
               const Tensor& weight) {
  const Unrecorded unrecorded;
  if (is_meta(out.device())) return;
  if (out.numel() == 0 || in.numel() == 0 || weight.numel() == 0) {
    const Tensor* all[] = {&out, &in, &weight};
    all[static_cast<int>(unknown)]->zero_();
    return;
  }
  kernels::WindowKernels& kernels = impl(out).backend().windows();
  if (out.dtype() == float32 && is_cpu(out.device()) &&
      kernels.convolve(unknown, {RowMajor(out), RowMajor(in), RowMajor(weight), plan.window, plan.groups}))
    return;
  switch (unknown) {
    case Unknown::out: ByProducts(plan).find_out(out, in, weight); break;
    case Unknown::in: ByProducts(plan).find_in(in, out, weight); break;
    case Unknown::weight: ByProducts(plan).find_weight(weight, out, in); break;
  }
}

Tensor gathered_to_weight(const ConvolutionPlan& plan, const Tensor& out, const Tensor& in);

// One of the three ops, from the gradient of its result and the conjugate of its other operand.
using Gradient = Tensor (*)(const ConvolutionPlan& plan, const Tensor& grad, const Tensor& other);

Tensor with_gradients(Tensor result, const ConvolutionPlan& plan, const Tensor& a, const Tensor& b, Gradient for_a,
                      Gradient for_b) {
  if (Record record{result, {a, b}}) {
    record([plan, for_a, for_b, a = record.save_if(record.needs(1), a),
            b = record.save_if(record.needs(0), b)](Backward& back) {
      const Tensor grad = back.grad().contiguous();
      if (back.wants(1)) back.give(1, for_b(plan, grad, a.get().conj()));
      if (back.wants(0)) back.give(0, for_a(plan, grad, b.get().conj()));
    });
  }
  return result;
}

template <Gradient Op>
Tensor swapped(const ConvolutionPlan& plan, const Tensor& grad, const Tensor& other) {
  return Op(plan, other, grad);
}

Tensor gathered_to_weight(const ConvolutionPlan& plan, const Tensor& out, const Tensor& in) {
  const Tensor weight = allocate(plan.weight, out.dtype(), out.device());
  solve_for(Unknown::weight, plan, out, in, weight);
  return with_gradients(weight, plan, out, in, swapped<convolved>, swapped<spread_to_input>);
}

}  // namespace

Tensor convolved(const ConvolutionPlan& plan, const Tensor& in, const Tensor& weight) {
  const Tensor out = allocate(plan.out, in.dtype(), in.device());
  solve_for(Unknown::out, plan, out, in, weight);
  return with_gradients(out, plan, in, weight, spread_to_input, gathered_to_weight);
}

Tensor spread_to_input(const ConvolutionPlan& plan, const Tensor& out, const Tensor& weight) {
  const Tensor in = allocate(plan.in, out.dtype(), out.device());
  solve_for(Unknown::in, plan, out, in, weight);
  return with_gradients(in, plan, out, weight, convolved, swapped<gathered_to_weight>);
}

}  // namespace inlay::core
