// Tensor's methods that store the result of their namesake in the tensor, and return it. The result must have the
// tensor's shape, and a dtype of no higher kind.
#pragma once

#include "inlay/methods/forward.h"

#pragma GCC visibility push(default)
namespace inlay::detail::methods {

class InPlace {
 public:
  Tensor neg_(Caller = {}) const;
  Tensor abs_(Caller = {}) const;
  Tensor sign_(Caller = {}) const;
  Tensor floor_(Caller = {}) const;
  Tensor round_(Caller = {}) const;
  Tensor exp_(Caller = {}) const;
  Tensor log_(Caller = {}) const;
  Tensor log1p_(Caller = {}) const;
  Tensor sqrt_(Caller = {}) const;
  Tensor rsqrt_(Caller = {}) const;
  Tensor sin_(Caller = {}) const;
  Tensor cos_(Caller = {}) const;
  Tensor tanh_(Caller = {}) const;
  Tensor sigmoid_(Caller = {}) const;
  Tensor erf_(Caller = {}) const;
  Tensor relu_(Caller = {}) const;
  Tensor ceil_(Caller = {}) const;
  Tensor trunc_(Caller = {}) const;
  Tensor frac_(Caller = {}) const;
  Tensor square_(Caller = {}) const;
  Tensor reciprocal_(Caller = {}) const;
  Tensor exp2_(Caller = {}) const;
  Tensor expm1_(Caller = {}) const;
  Tensor log2_(Caller = {}) const;
  Tensor log10_(Caller = {}) const;
  Tensor tan_(Caller = {}) const;
  Tensor asin_(Caller = {}) const;
  Tensor acos_(Caller = {}) const;
  Tensor atan_(Caller = {}) const;
  Tensor sinh_(Caller = {}) const;
  Tensor cosh_(Caller = {}) const;
  Tensor asinh_(Caller = {}) const;
  Tensor acosh_(Caller = {}) const;
  Tensor atanh_(Caller = {}) const;
  Tensor erfc_(Caller = {}) const;
  Tensor erfinv_(Caller = {}) const;
  Tensor lgamma_(Caller = {}) const;
  Tensor digamma_(Caller = {}) const;
  Tensor bitwise_not_(Caller = {}) const;
  Tensor logical_not_(Caller = {}) const;

  Tensor pow_(const Operand& other) const;
  Tensor clamp_min_(const Operand& other) const;
  Tensor clamp_max_(const Operand& other) const;
  Tensor eq_(const Operand& other) const;
  Tensor ne_(const Operand& other) const;
  Tensor lt_(const Operand& other) const;
  Tensor le_(const Operand& other) const;
  Tensor gt_(const Operand& other) const;
  Tensor ge_(const Operand& other) const;
  Tensor bitwise_and_(const Operand& other) const;
  Tensor bitwise_or_(const Operand& other) const;
  Tensor bitwise_xor_(const Operand& other) const;
  Tensor bitwise_left_shift_(const Operand& other) const;
  Tensor bitwise_right_shift_(const Operand& other) const;
  Tensor logical_and_(const Operand& other) const;
  Tensor logical_or_(const Operand& other) const;
  Tensor logical_xor_(const Operand& other) const;
  Tensor floor_divide_(const Operand& other) const;
  Tensor remainder_(const Operand& other) const;
  Tensor fmod_(const Operand& other) const;
  Tensor atan2_(const Operand& other) const;
  Tensor hypot_(const Operand& other) const;
  Tensor xlogy_(const Operand& other) const;
  Tensor copysign_(const Operand& other) const;
  Tensor nextafter_(const Operand& other) const;

  Tensor clamp_(const std::optional<Operand>& low, const std::optional<Operand>& high, Caller = {}) const;
  Tensor clamp_(const Operand& low) const;
  Tensor logit_(std::optional<double> eps = {}, Caller = {}) const;
  Tensor nan_to_num_(double nan = 0, std::optional<double> posinf = {}, std::optional<double> neginf = {},
                     Caller = {}) const;
  Tensor lerp_(const Tensor& end, const Operand& weight) const;
  Tensor cumsum_(int64_t axis, Caller = {}) const;
  Tensor cumprod_(int64_t axis, Caller = {}) const;
  Tensor tril_(int64_t diagonal = 0, Caller = {}) const;
  Tensor triu_(int64_t diagonal = 0, Caller = {}) const;
};

}  // namespace inlay::detail::methods
#pragma GCC visibility pop
