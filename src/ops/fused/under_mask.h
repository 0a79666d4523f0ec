// Note [Under a mask]. f(a[m], b[m]) is f(a, b)[m] for any elementwise f. So while such reads are still lazy, an op
// runs on the tensors that they are reads of, which only adds a step to a formula, and its result is again a lazy read.
// A sum of it, or a write of it under the same mask, then needs no gather and no count. The kernel still gathers
// wherever the mask is sparse. A read that needs a gradient takes no part in this.
#pragma once

#include <array>
#include <optional>

#include "lazy/lazy.h"

namespace inlay::core {

// What the tensor is a read of, if it is one that may be spared.
std::optional<DenseRead> take_dense(const Tensor& t);
// values[mask], for two that nothing else holds.
Tensor lazy_read(const Tensor& values, const Tensor& mask);

// The tensors behind the operands of an op, if those are reads under one and the same mask, numbers or 0-d tensors.
class DenseOperands {
 public:
  // A number has an undefined tensor.
  explicit DenseOperands(std::initializer_list<const Tensor*> tensors);

  explicit operator bool() const { return mask_.defined(); }
  // What stands for an operand.
  Operand at(size_t index, const Operand& given) const {
    return dense_[index].defined() ? Operand(dense_[index], given.caller()) : given;
  }
  // The same for one that is known to be a read.
  const Tensor& at(size_t index) const { return dense_[index]; }
  // The read of the op's result under that mask.
  Tensor read(const Tensor& result) const { return lazy_read(result, mask_); }

 private:
  std::array<Tensor, kernels::max_arity> dense_;
  Tensor mask_;
};

inline bool is_a_read(const Operand& operand) { return is_a_read(operand.tensor()); }

// Runs the body of an elementwise op, under the mask if it can.
template <class Body>
Tensor elementwise(const Tensor& x, const Body& body) {
  if (!is_a_read(x)) return body(x);
  const std::optional<DenseRead> dense = take_dense(x);
  return dense ? lazy_read(body(dense->values), dense->mask) : body(x);
}

template <class Body>
Tensor elementwise(const Operand& a, const Operand& b, const Body& body) {
  if (!is_a_read(a) && !is_a_read(b)) return body(a, b);
  const DenseOperands dense({&a.tensor(), &b.tensor()});
  return dense ? dense.read(body(dense.at(0, a), dense.at(1, b))) : body(a, b);
}

}  // namespace inlay::core
