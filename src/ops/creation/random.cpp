// Random tensors, and dropout.
#include <cmath>

#include "ops/creation/draws.h"
#include "ops/creation/options.h"
#include "ops/declarations.h"
#include "tensor/proxy.h"

namespace inlay {

using namespace core;
using kernels::Sequence;

namespace {

// The parts of complex numbers are drawn as separate elements.
Tensor draw(Sequence sequence, const Shape& shape, DType dtype, const Options& options) {
  if (options.requires_grad && !is_differentiable(dtype))
    fail<DTypeError>("{} cannot require a gradient; give a floating dtype", dtype);
  const Shape batches = is_transforming() ? batch_sizes() : Shape();
  Tensor out = allocate(joined(batches, shape), dtype, device_in(options));
  const Impl& array = impl(out);
  if (!is_meta(array.device())) {
    const Draw by_shape = shape.empty() ? Draw::one_number : Draw::elements;
    const Generator drawn = next_draw(sequence.kind == Sequence::Kind::bernoulli ? Draw::dropout : by_shape);
    sequence.seed = drawn.seed;
    sequence.stream = drawn.draws;
  }
  array.backend().creation().generate(RealNumbers(array), sequence);
  if (is_complex(dtype) && sequence.kind == Sequence::Kind::normal) out.mul_(std::sqrt(0.5));
  return finished(batches.empty() ? std::move(out) : as_samples(out), options);
}

Tensor draw_real(Sequence::Kind kind, const Shape& shape, const Options& options) {
  const DType dtype = options.dtype.value_or(get_default_dtype());
  if (!is_differentiable(dtype))
    fail<DTypeError>("the dtype must be floating or complex, not {}; for integers use randint", dtype);
  return draw({.kind = kind, .count = digits_of(real_dtype(dtype))}, shape, dtype, options);
}

}  // namespace

Tensor core::op_rand(const Shape& shape, const Options& options) {
  return draw_real(Sequence::Kind::uniform, shape, options);
}

Tensor core::op_randn(const Shape& shape, const Options& options) {
  return draw_real(Sequence::Kind::normal, shape, options);
}

Tensor core::op_randint(int64_t low, int64_t high, const Shape& shape, const Options& options) {
  const DType dtype = options.dtype.value_or(int64);
  if (low >= high) fail("low must be below high, which is never drawn; got {} and {}", low, high);
  if (is_complex(dtype)) fail<DTypeError>("the dtype must be real, not {}", dtype);
  if (dtype == bool_ || is_floating_point(dtype)) {
    const int64_t most = dtype == bool_ ? 1 : int64_t{1} << digits_of(dtype);
    const int64_t least = dtype == bool_ ? 0 : -most;
    if (low < least || high - 1 > most)
      fail("{} holds every integer only from {} to {}, not from {} to {}; use a wider dtype", dtype, least, most, low,
           high - 1);
  }
  require_fit(low, dtype);
  require_fit(high - 1, dtype);
  const auto count = static_cast<int64_t>(static_cast<uint64_t>(high) - static_cast<uint64_t>(low));
  return draw({.kind = Sequence::Kind::random_integers, .first = low, .count = count}, shape, dtype, options);
}

Tensor core::op_dropout(const Tensor& x, double p, bool training) {
  if (!(p >= 0 && p <= 1)) fail("the probability must be from 0 to 1, not {}", p);
  if (!is_differentiable(x.dtype()))
    fail<DTypeError>("the tensor must be floating or complex, not {}; cast it with to()", x.dtype());
  if (!training || p == 0) return x;
  const Sequence coin{.kind = Sequence::Kind::bernoulli, .start = 1, .step = p};
  const Tensor dropped = draw(coin, x.shape(), bool_, {.device = x.device()});
  const double scale = p == 1 ? 1 : 1 / (1 - p);
  return (x * scale).masked_fill_(dropped, 0);
}

}  // namespace inlay
