// The methods that store the result of another. Fusion makes that one pass.
#include "ops/composing.h"

namespace inlay::detail::methods {

using namespace core;

namespace {

using Unary = Tensor (Elementwise::*)(Caller) const;
using Binary = Tensor (Elementwise::*)(const Operand&) const;

Tensor in_place(const char* name, const InPlace* target, Unary method, Caller caller) {
  const Scope scope(name, caller);
  return assign_result(self(target), (self(target).*method)(caller));
}

Tensor in_place(const char* name, const InPlace* target, Binary method, const Operand& other) {
  const Scope scope(name, other.caller());
  return assign_result(self(target), (self(target).*method)(other));
}

}  // namespace

// clang-format off
Tensor InPlace::neg_(Caller caller) const { return in_place("neg_", this, &Tensor::neg, caller); }
Tensor InPlace::abs_(Caller caller) const { return in_place("abs_", this, &Tensor::abs, caller); }
Tensor InPlace::sign_(Caller caller) const { return in_place("sign_", this, &Tensor::sign, caller); }
Tensor InPlace::floor_(Caller caller) const { return in_place("floor_", this, &Tensor::floor, caller); }
Tensor InPlace::round_(Caller caller) const { return in_place("round_", this, &Tensor::round, caller); }
Tensor InPlace::exp_(Caller caller) const { return in_place("exp_", this, &Tensor::exp, caller); }
Tensor InPlace::log_(Caller caller) const { return in_place("log_", this, &Tensor::log, caller); }
Tensor InPlace::log1p_(Caller caller) const { return in_place("log1p_", this, &Tensor::log1p, caller); }
Tensor InPlace::sqrt_(Caller caller) const { return in_place("sqrt_", this, &Tensor::sqrt, caller); }
Tensor InPlace::rsqrt_(Caller caller) const { return in_place("rsqrt_", this, &Tensor::rsqrt, caller); }
Tensor InPlace::sin_(Caller caller) const { return in_place("sin_", this, &Tensor::sin, caller); }
Tensor InPlace::cos_(Caller caller) const { return in_place("cos_", this, &Tensor::cos, caller); }
Tensor InPlace::tanh_(Caller caller) const { return in_place("tanh_", this, &Tensor::tanh, caller); }
Tensor InPlace::sigmoid_(Caller caller) const { return in_place("sigmoid_", this, &Tensor::sigmoid, caller); }
Tensor InPlace::erf_(Caller caller) const { return in_place("erf_", this, &Tensor::erf, caller); }
Tensor InPlace::relu_(Caller caller) const { return in_place("relu_", this, &Tensor::relu, caller); }
Tensor InPlace::ceil_(Caller caller) const { return in_place("ceil_", this, &Tensor::ceil, caller); }
Tensor InPlace::trunc_(Caller caller) const { return in_place("trunc_", this, &Tensor::trunc, caller); }
Tensor InPlace::frac_(Caller caller) const { return in_place("frac_", this, &Tensor::frac, caller); }
Tensor InPlace::square_(Caller caller) const { return in_place("square_", this, &Tensor::square, caller); }
Tensor InPlace::reciprocal_(Caller caller) const { return in_place("reciprocal_", this, &Tensor::reciprocal, caller); }
Tensor InPlace::exp2_(Caller caller) const { return in_place("exp2_", this, &Tensor::exp2, caller); }
Tensor InPlace::expm1_(Caller caller) const { return in_place("expm1_", this, &Tensor::expm1, caller); }
Tensor InPlace::log2_(Caller caller) const { return in_place("log2_", this, &Tensor::log2, caller); }
Tensor InPlace::log10_(Caller caller) const { return in_place("log10_", this, &Tensor::log10, caller); }
Tensor InPlace::tan_(Caller caller) const { return in_place("tan_", this, &Tensor::tan, caller); }
Tensor InPlace::asin_(Caller caller) const { return in_place("asin_", this, &Tensor::asin, caller); }
Tensor InPlace::acos_(Caller caller) const { return in_place("acos_", this, &Tensor::acos, caller); }
Tensor InPlace::atan_(Caller caller) const { return in_place("atan_", this, &Tensor::atan, caller); }
Tensor InPlace::sinh_(Caller caller) const { return in_place("sinh_", this, &Tensor::sinh, caller); }
Tensor InPlace::cosh_(Caller caller) const { return in_place("cosh_", this, &Tensor::cosh, caller); }
Tensor InPlace::asinh_(Caller caller) const { return in_place("asinh_", this, &Tensor::asinh, caller); }
Tensor InPlace::acosh_(Caller caller) const { return in_place("acosh_", this, &Tensor::acosh, caller); }
Tensor InPlace::atanh_(Caller caller) const { return in_place("atanh_", this, &Tensor::atanh, caller); }
Tensor InPlace::erfc_(Caller caller) const { return in_place("erfc_", this, &Tensor::erfc, caller); }
Tensor InPlace::erfinv_(Caller caller) const { return in_place("erfinv_", this, &Tensor::erfinv, caller); }
Tensor InPlace::lgamma_(Caller caller) const { return in_place("lgamma_", this, &Tensor::lgamma, caller); }
Tensor InPlace::digamma_(Caller caller) const { return in_place("digamma_", this, &Tensor::digamma, caller); }
Tensor InPlace::bitwise_not_(Caller caller) const { return in_place("bitwise_not_", this, &Tensor::bitwise_not, caller); }
Tensor InPlace::logical_not_(Caller caller) const { return in_place("logical_not_", this, &Tensor::logical_not, caller); }

Tensor InPlace::pow_(const Operand& other) const { return in_place("pow_", this, &Tensor::pow, other); }
Tensor InPlace::clamp_min_(const Operand& other) const { return in_place("clamp_min_", this, &Tensor::clamp_min, other); }
Tensor InPlace::clamp_max_(const Operand& other) const { return in_place("clamp_max_", this, &Tensor::clamp_max, other); }
Tensor InPlace::eq_(const Operand& other) const { return in_place("eq_", this, &Tensor::eq, other); }
Tensor InPlace::ne_(const Operand& other) const { return in_place("ne_", this, &Tensor::ne, other); }
Tensor InPlace::lt_(const Operand& other) const { return in_place("lt_", this, &Tensor::lt, other); }
Tensor InPlace::le_(const Operand& other) const { return in_place("le_", this, &Tensor::le, other); }
Tensor InPlace::gt_(const Operand& other) const { return in_place("gt_", this, &Tensor::gt, other); }
Tensor InPlace::ge_(const Operand& other) const { return in_place("ge_", this, &Tensor::ge, other); }
Tensor InPlace::bitwise_and_(const Operand& other) const { return in_place("bitwise_and_", this, &Tensor::bitwise_and, other); }
Tensor InPlace::bitwise_or_(const Operand& other) const { return in_place("bitwise_or_", this, &Tensor::bitwise_or, other); }
Tensor InPlace::bitwise_xor_(const Operand& other) const { return in_place("bitwise_xor_", this, &Tensor::bitwise_xor, other); }
Tensor InPlace::bitwise_left_shift_(const Operand& other) const { return in_place("bitwise_left_shift_", this, &Tensor::bitwise_left_shift, other); }
Tensor InPlace::bitwise_right_shift_(const Operand& other) const { return in_place("bitwise_right_shift_", this, &Tensor::bitwise_right_shift, other); }
Tensor InPlace::logical_and_(const Operand& other) const { return in_place("logical_and_", this, &Tensor::logical_and, other); }
Tensor InPlace::logical_or_(const Operand& other) const { return in_place("logical_or_", this, &Tensor::logical_or, other); }
Tensor InPlace::logical_xor_(const Operand& other) const { return in_place("logical_xor_", this, &Tensor::logical_xor, other); }
Tensor InPlace::floor_divide_(const Operand& other) const { return in_place("floor_divide_", this, &Tensor::floor_divide, other); }
Tensor InPlace::remainder_(const Operand& other) const { return in_place("remainder_", this, &Tensor::remainder, other); }
Tensor InPlace::fmod_(const Operand& other) const { return in_place("fmod_", this, &Tensor::fmod, other); }
Tensor InPlace::atan2_(const Operand& other) const { return in_place("atan2_", this, &Tensor::atan2, other); }
Tensor InPlace::hypot_(const Operand& other) const { return in_place("hypot_", this, &Tensor::hypot, other); }
Tensor InPlace::xlogy_(const Operand& other) const { return in_place("xlogy_", this, &Tensor::xlogy, other); }
Tensor InPlace::copysign_(const Operand& other) const { return in_place("copysign_", this, &Tensor::copysign, other); }
Tensor InPlace::nextafter_(const Operand& other) const { return in_place("nextafter_", this, &Tensor::nextafter, other); }
Tensor InPlace::clamp_(const Operand& low) const { return in_place("clamp_", this, &Tensor::clamp_min, low); }
// clang-format on

Tensor InPlace::clamp_(const std::optional<Operand>& low, const std::optional<Operand>& high, Caller caller) const {
  const Scope scope("clamp_", caller);
  return assign_result(self(this), self(this).clamp(low, high));
}

Tensor InPlace::logit_(std::optional<double> eps, Caller caller) const {
  const Scope scope("logit_", caller);
  return assign_result(self(this), self(this).logit(eps));
}

Tensor InPlace::nan_to_num_(double nan, std::optional<double> posinf, std::optional<double> neginf,
                            Caller caller) const {
  const Scope scope("nan_to_num_", caller);
  return assign_result(self(this), self(this).nan_to_num(nan, posinf, neginf));
}

Tensor InPlace::lerp_(const Tensor& end, const Operand& weight) const {
  const Scope scope("lerp_", weight.caller());
  return assign_result(self(this), self(this).lerp(end, weight));
}

Tensor InPlace::cumsum_(int64_t axis, Caller caller) const {
  const Scope scope("cumsum_", caller);
  return assign_result(self(this), self(this).cumsum(axis));
}

Tensor InPlace::cumprod_(int64_t axis, Caller caller) const {
  const Scope scope("cumprod_", caller);
  return assign_result(self(this), self(this).cumprod(axis));
}

Tensor InPlace::tril_(int64_t diagonal, Caller caller) const {
  const Scope scope("tril_", caller);
  return assign_result(self(this), self(this).tril(diagonal));
}

Tensor InPlace::triu_(int64_t diagonal, Caller caller) const {
  const Scope scope("triu_", caller);
  return assign_result(self(this), self(this).triu(diagonal));
}

}  // namespace inlay::detail::methods
