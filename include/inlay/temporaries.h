// Not for users. See Note [Temporaries] in src/ops/fused/temporaries.h.
#pragma once

#include "inlay/error.h"

#pragma GCC visibility push(default)
namespace inlay {

class Operand;
class Tensor;
enum class Approximate;

// A namespace of its own, since a call with a tensor among its arguments looks here too.
namespace detail::temporaries {

// Says that nothing will use an argument again, once the op that it is given to has returned.
class LastUse {
 public:
  explicit LastUse(Tensor& tensor) : tensor_(tensor) {}
  explicit LastUse(Operand& operand);
  LastUse(const LastUse&) = delete;
  LastUse& operator=(const LastUse&) = delete;
  ~LastUse();

 private:
  Tensor& tensor_;
};

// The functions of elementwise.h again, for arguments that are temporaries. As hidden friends they add no name, and
// leave each function with one address, as in gradcheck(inlay::exp, {x}).
template <class T = Tensor, class O = Operand, class A = Approximate>
class Overloads {
  // clang-format off
  friend T neg(T&& x, Caller caller = {}) { const LastUse use(x); return neg(x, caller); }
  friend T abs(T&& x, Caller caller = {}) { const LastUse use(x); return abs(x, caller); }
  friend T sign(T&& x, Caller caller = {}) { const LastUse use(x); return sign(x, caller); }
  friend T floor(T&& x, Caller caller = {}) { const LastUse use(x); return floor(x, caller); }
  friend T round(T&& x, Caller caller = {}) { const LastUse use(x); return round(x, caller); }
  friend T exp(T&& x, Caller caller = {}) { const LastUse use(x); return exp(x, caller); }
  friend T log(T&& x, Caller caller = {}) { const LastUse use(x); return log(x, caller); }
  friend T log1p(T&& x, Caller caller = {}) { const LastUse use(x); return log1p(x, caller); }
  friend T sqrt(T&& x, Caller caller = {}) { const LastUse use(x); return sqrt(x, caller); }
  friend T rsqrt(T&& x, Caller caller = {}) { const LastUse use(x); return rsqrt(x, caller); }
  friend T sin(T&& x, Caller caller = {}) { const LastUse use(x); return sin(x, caller); }
  friend T cos(T&& x, Caller caller = {}) { const LastUse use(x); return cos(x, caller); }
  friend T tanh(T&& x, Caller caller = {}) { const LastUse use(x); return tanh(x, caller); }
  friend T sigmoid(T&& x, Caller caller = {}) { const LastUse use(x); return sigmoid(x, caller); }
  friend T erf(T&& x, Caller caller = {}) { const LastUse use(x); return erf(x, caller); }
  friend T relu(T&& x, Caller caller = {}) { const LastUse use(x); return relu(x, caller); }
  friend T isnan(T&& x, Caller caller = {}) { const LastUse use(x); return isnan(x, caller); }
  friend T isinf(T&& x, Caller caller = {}) { const LastUse use(x); return isinf(x, caller); }
  friend T isfinite(T&& x, Caller caller = {}) { const LastUse use(x); return isfinite(x, caller); }
  friend T gelu(T&& x, A approximate = {}, Caller caller = {}) { const LastUse use(x); return gelu(x, approximate, caller); }
  // clang-format on

  friend T pow(O&& base, O&& exponent) {
    const LastUse uses[] = {LastUse(base), LastUse(exponent)};
    return pow(base, exponent);
  }
  friend T minimum(O&& a, O&& b) {
    const LastUse uses[] = {LastUse(a), LastUse(b)};
    return minimum(a, b);
  }
  friend T maximum(O&& a, O&& b) {
    const LastUse uses[] = {LastUse(a), LastUse(b)};
    return maximum(a, b);
  }
  // The mask is taken by value, so that a program's own where(const Tensor&, ...) is still the better match.
  friend T where(T mask, O&& a, O&& b, Caller caller = {}) {
    const LastUse uses[] = {LastUse(mask), LastUse(a), LastUse(b)};
    return where(mask, a, b, caller);
  }
};

}  // namespace detail::temporaries
}  // namespace inlay
#pragma GCC visibility pop
