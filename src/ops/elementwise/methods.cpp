// The methods that only spell a function or an operator another way.
#include "inlay/elementwise.h"
#include "ops/composing.h"

namespace inlay::detail::methods {

using core::self;

namespace {

// So that an error names the line that made the other operand.
Operand beside(const Elementwise* x, const Operand& other) { return {self(x), other.caller()}; }

template <class Run>
Tensor named(const char* name, Caller caller, const Run& run) {
  const core::Scope scope(name, caller);
  return run();
}

}  // namespace

Tensor Elementwise::neg(Caller caller) const { return inlay::neg(self(this), caller); }
Tensor Elementwise::abs(Caller caller) const { return inlay::abs(self(this), caller); }
Tensor Elementwise::sign(Caller caller) const { return inlay::sign(self(this), caller); }
Tensor Elementwise::floor(Caller caller) const { return inlay::floor(self(this), caller); }
Tensor Elementwise::round(Caller caller) const { return inlay::round(self(this), caller); }
Tensor Elementwise::exp(Caller caller) const { return inlay::exp(self(this), caller); }
Tensor Elementwise::log(Caller caller) const { return inlay::log(self(this), caller); }
Tensor Elementwise::log1p(Caller caller) const { return inlay::log1p(self(this), caller); }
Tensor Elementwise::sqrt(Caller caller) const { return inlay::sqrt(self(this), caller); }
Tensor Elementwise::rsqrt(Caller caller) const { return inlay::rsqrt(self(this), caller); }
Tensor Elementwise::sin(Caller caller) const { return inlay::sin(self(this), caller); }
Tensor Elementwise::cos(Caller caller) const { return inlay::cos(self(this), caller); }
Tensor Elementwise::tanh(Caller caller) const { return inlay::tanh(self(this), caller); }
Tensor Elementwise::sigmoid(Caller caller) const { return inlay::sigmoid(self(this), caller); }
Tensor Elementwise::erf(Caller caller) const { return inlay::erf(self(this), caller); }
Tensor Elementwise::relu(Caller caller) const { return inlay::relu(self(this), caller); }
Tensor Elementwise::real(Caller caller) const { return inlay::real(self(this), caller); }
Tensor Elementwise::imag(Caller caller) const { return inlay::imag(self(this), caller); }
Tensor Elementwise::conj(Caller caller) const { return inlay::conj(self(this), caller); }
Tensor Elementwise::isnan(Caller caller) const { return inlay::isnan(self(this), caller); }
Tensor Elementwise::isinf(Caller caller) const { return inlay::isinf(self(this), caller); }
Tensor Elementwise::isfinite(Caller caller) const { return inlay::isfinite(self(this), caller); }

Tensor Elementwise::pow(const Operand& exponent) const { return inlay::pow(beside(this, exponent), exponent); }
Tensor Elementwise::minimum(const Operand& other) const { return inlay::minimum(beside(this, other), other); }
Tensor Elementwise::maximum(const Operand& other) const { return inlay::maximum(beside(this, other), other); }
Tensor Elementwise::add(const Operand& other) const {
  return named("add", other.caller(), [&] { return self(this) + other; });
}
Tensor Elementwise::sub(const Operand& other) const {
  return named("sub", other.caller(), [&] { return self(this) - other; });
}
Tensor Elementwise::mul(const Operand& other) const {
  return named("mul", other.caller(), [&] { return self(this) * other; });
}
Tensor Elementwise::div(const Operand& other) const {
  return named("div", other.caller(), [&] { return self(this) / other; });
}
Tensor Elementwise::eq(const Operand& other) const {
  return named("eq", other.caller(), [&] { return self(this) == other; });
}
Tensor Elementwise::ne(const Operand& other) const {
  return named("ne", other.caller(), [&] { return self(this) != other; });
}
Tensor Elementwise::lt(const Operand& other) const {
  return named("lt", other.caller(), [&] { return self(this) < other; });
}
Tensor Elementwise::le(const Operand& other) const {
  return named("le", other.caller(), [&] { return self(this) <= other; });
}
Tensor Elementwise::gt(const Operand& other) const {
  return named("gt", other.caller(), [&] { return self(this) > other; });
}
Tensor Elementwise::ge(const Operand& other) const {
  return named("ge", other.caller(), [&] { return self(this) >= other; });
}
Tensor Elementwise::bitwise_and(const Operand& other) const {
  return named("bitwise_and", other.caller(), [&] { return self(this) & other; });
}
Tensor Elementwise::bitwise_or(const Operand& other) const {
  return named("bitwise_or", other.caller(), [&] { return self(this) | other; });
}
Tensor Elementwise::bitwise_xor(const Operand& other) const {
  return named("bitwise_xor", other.caller(), [&] { return self(this) ^ other; });
}
Tensor Elementwise::bitwise_not(Caller caller) const {
  return named("bitwise_not", caller, [&] { return ~self(this); });
}

Tensor Elementwise::clamp(const std::optional<Operand>& low, const std::optional<Operand>& high, Caller caller) const {
  return inlay::clamp(self(this), low, high, caller);
}
Tensor Elementwise::clamp(const Operand& low) const { return clamp_min(low); }
Tensor Elementwise::clamp_min(const Operand& low) const { return clamp(low, {}, low.caller()); }
Tensor Elementwise::clamp_max(const Operand& high) const { return clamp({}, high, high.caller()); }

Tensor Elementwise::where(const Tensor& mask, const Operand& other) const {
  return inlay::where(mask, beside(this, other), other, other.caller());
}

bool Elementwise::equal(const Tensor& other, Caller caller) const { return inlay::equal(self(this), other, caller); }
bool Elementwise::allclose(const Tensor& other, Caller caller) const { return allclose(other, Tolerance(), caller); }
bool Elementwise::allclose(const Tensor& other, const Tolerance& tolerance, Caller caller) const {
  return inlay::allclose(self(this), other, tolerance, caller);
}

}  // namespace inlay::detail::methods
