// Pieces of derivatives that are too long for the table, or that several ops share.
#pragma once

#include "ops/elementwise/absorbing.h"
#include "ops/reduction/scaling.h"

namespace inlay::core {

inline Tensor abs_is_one(const Tensor& x) { return (x == 1) | (x == -1); }
inline Tensor at_poles_of_gamma(const Tensor& x) { return (x <= 0) & (x == x.floor()); }

// Not y * (1 - y), which is 0 once y has rounded to 1.
inline Tensor sigmoid_slope(const Tensor& x) { return sigmoid(x) * sigmoid(-x); }

// Its own derivative needs no further exponential but that of tanh, which matters in higher orders.
inline Tensor tanh_slope(const Tensor& x) {
  if (is_complex(x.dtype()) || has_proxy(x)) return 4 * sigmoid_slope(x + x);
  Tensor out = map<op::TanhGrad>({Scalar(1), x}, x.dtype());
  if (Record record{out, {x}}) {
    record([x = record.save(x), slope = record.save(out)](Backward& b) {
      b.give(0, chain(b.grad(), b.result(slope) * (-2 * tanh(x.get()))));
    });
  }
  return out;
}

inline Tensor root_of_square_less_one(const Tensor& x) {
  const Tensor z = is_complex(x.dtype()) ? x : x.abs();  // as PyTorch has it below -1, where acosh is NaN
  return (z - 1).sqrt() * (z + 1).sqrt();
}

// The distance, or its square, could overflow. Both are 0 at the origin.
inline Tensor over_hypot(const Tensor& side, const Tensor& other) {
  const Scaling scaling(maximum(abs(side.detach()), abs(other.detach())));
  const Tensor scaled = scaling.applied(side);
  return absorbing_div(scaled, scaled.hypot(scaling.applied(other)));
}
inline Tensor over_square_of_hypot(const Tensor& side, const Tensor& other) {
  const Tensor distance = side.hypot(other);
  return absorbing_div(absorbing_div(side, distance), distance);
}

}  // namespace inlay::core
