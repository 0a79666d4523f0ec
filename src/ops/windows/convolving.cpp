#include "ops/windows/convolving.h"

#include "inlay/creation.h"
#include "inlay/elementwise.h"
#include "ops/elementwise/absorbing.h"
#include "ops/rowwise/rows.h"

namespace inlay::core {
namespace {

using Unknown = kernels::Convolution::Unknown;

// The composition: products with the unfolded images, a block of windows at a time so that those take bounded memory.
class ByProducts {
 public:
  explicit ByProducts(const ConvolutionPlan& plan) : plan_(plan), rows_(product(subshape(plan.weight, 1, 5))) {
    constexpr int64_t worth_a_product = int64_t{1} << 20;  // elements
    const int64_t most = std::max({worth_a_product, product(plan.in), product(plan.out)});
    int64_t windows = most / (plan.groups * rows_);
    for (int side = image_sides - 1; side >= 0; --side) {
      block_[side] = std::clamp<int64_t>(windows, 1, plan.out[2 + side]);
      windows /= plan.out[2 + side];
    }
    // Each image has its own terms of the weight's gradient.
    images_at_once_ = std::max<int64_t>(1, std::min(windows, most / product(plan.weight)));
  }

  void find_out(const Tensor& out, const Tensor& in, const Tensor& weight) const {
    for_each_batch([&](auto images) {
      const Tensor windows = padded_windows(images(in));
      for_each_block([&](auto block) {
        const Tensor part = block(images(out));
        part.copy_(matrices(weight).matmul(unfolded(block(windows))).reshape(part.shape()));
      });
    });
  }

  void find_in(const Tensor& in, const Tensor& out, const Tensor& weight) const {
    for_each_batch([&](auto images) {
      const Tensor padded = padded_zeros(images(in), is_half(in.dtype()) ? float32 : in.dtype());
      for_each_block([&](auto block) {
        const Tensor windows = block(windows_of(padded));
        add_overlapping(windows,
                        matrices(weight).transpose().matmul(by_group(block(images(out)))).reshape(windows.shape()));
      });
      images(in).copy_(inside(padded));
    });
  }

  void find_weight(const Tensor& weight, const Tensor& out, const Tensor& in) const {
    const Tensor sums = zeros_like(matrices(weight), {computed(weight.dtype())});
    for_each_batch([&](auto images) {
      const Tensor windows = padded_windows(images(in));
      for_each_block([&](auto block) {
        sums.add_(widened(by_group(block(images(out))).matmul(unfolded(block(windows)).transpose())).sum(0));
      });
    });
    matrices(weight).copy_(sums);
  }

 private:
  // Calls body(images), where images(t) is some of the images of t.
  template <class Body>
  void for_each_batch(const Body& body) const {
    for (int64_t first = 0; first < plan_.in[0]; first += images_at_once_)
      body([&](const Tensor& t) { return t.narrow(0, first, std::min(images_at_once_, plan_.in[0] - first)); });
  }

  // Calls body(block), where block(t) is some of the windows, which are the last three axes of t.
  template <class Body>
  void for_each_block(const Body& body) const {
    const auto range = [&](const Tensor& t, int side, int64_t first) {
      return t.narrow(side - image_sides, first, std::min(block_[side], plan_.out[2 + side] - first));
    };
    for (int64_t depth = 0; depth < plan_.out[2]; depth += block_[0]) {
      for (int64_t height = 0; height < plan_.out[3]; height += block_[1]) {
        for (int64_t width = 0; width < plan_.out[4]; width += block_[2])
          body([&](const Tensor& t) { return range(range(range(t, 0, depth), 1, height), 2, width); });
      }
    }
  }

  Tensor matrices(const Tensor& weight) const { return weight.reshape({plan_.groups, -1, rows_}); }
  Tensor by_group(const Tensor& out) const {
    return out.reshape({out.size(0), plan_.groups, out.size(1) / plan_.groups, -1});
  }
  Tensor unfolded(const Tensor& windows) const { return windows.reshape({windows.size(0), plan_.groups, rows_, -1}); }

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
  Tensor padded_windows(const Tensor& in) const {
    const Tensor padded = padded_zeros(in, in.dtype());
    inside(padded).copy_(in);
    return windows_of(padded);
  }

  // The windows overlap, but one of them does not, nor one tap of them all. It goes through whichever are fewer.
  static void add_overlapping(const Tensor& windows, const Tensor& terms) {
    const auto count_from = [&](int axis) { return product(subshape(windows.shape(), axis, axis + image_sides)); };
    const int first = count_from(2) <= count_from(5) ? 2 : 5;
    const auto one = [&](Tensor t, int64_t place) {
      for (int axis = first + image_sides - 1; axis >= first; --axis) {
        const int64_t size = t.size(axis);
        t = t.select(axis, place % size);
        place /= size;
      }
      return t;
    };
    for (int64_t place = 0; place < count_from(first); ++place) one(windows, place).add_(one(terms, place));
  }

  const ConvolutionPlan& plan_;
  int64_t rows_;  // of the unfolded images, in one group
  std::array<int64_t, image_sides> block_ = {};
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
  const kernels::Backend& backend = impl(out).backend();
  if (out.dtype() == float32 && backend.traits().has_windows &&
      backend.windows().convolve(unknown, {RowMajor(out), RowMajor(in), RowMajor(weight), plan.window, plan.groups}))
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

Tensor by_groups(const ConvolutionPlan& plan, const Tensor& t, int axis) {
  return t.unflatten(axis, {plan.groups, t.size(axis) / plan.groups});
}

// Infinities and NaNs that reach only masked results must not meet their zeros. See Note [Absorbing zeros].
template <Gradient ForImages, Gradient ForWeight>
Tensor gradient_of_weight(const ConvolutionPlan& plan, const Tensor& grad, const Tensor& images) {
  if (traits_of(grad).runs_at_once) {
    Tensor plain = ForWeight(plan, grad, images);
    if (is_known_finite(plain)) return plain;
  }
  ConvolutionPlan thin = plan;  // with one channel in each group
  thin.in[1] = thin.out[1] = thin.weight[0] = plan.groups;
  thin.weight[1] = 1;
  const Tensor is_live = by_groups(plan, grad, 1).any(2).to(float32);
  const Tensor is_used = ForImages(thin, is_live, ones(thin.weight, {float32, grad.device()})) != 0;
  return ForWeight(plan, grad, finite_unless_used(by_groups(plan, images, 1), is_used.unsqueeze(2)).flatten(1, 2));
}

// The same for those in a weight. The gradient's channels are along that axis of a group of the weight.
template <Gradient ForImages, int Axis>
Tensor gradient_of_images(const ConvolutionPlan& plan, const Tensor& grad, const Tensor& weight) {
  if (is_known_finite(weight)) return ForImages(plan, grad, weight);
  const Tensor is_used = by_groups(plan, grad.any({0, 2, 3, 4}, true).squeeze(0), 0).unsqueeze(2 - Axis);
  return ForImages(plan, grad, finite_unless_used(by_groups(plan, weight, 0), is_used).flatten(0, 1));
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
  return with_gradients(out, plan, in, weight, gradient_of_images<spread_to_input, 0>,
                        gradient_of_weight<spread_to_input, gathered_to_weight>);
}

Tensor spread_to_input(const ConvolutionPlan& plan, const Tensor& out, const Tensor& weight) {
  const Tensor in = allocate(plan.in, out.dtype(), out.device());
  solve_for(Unknown::in, plan, out, in, weight);
  return with_gradients(in, plan, out, weight, gradient_of_images<convolved, 1>,
                        gradient_of_weight<convolved, swapped<gathered_to_weight>>);
}

}  // namespace inlay::core
