// What happens around the own code of every op. The table's entry points are all of this form:
//
//   Call call(info, arguments, caller);
//   Tensor out = op_sum(x.get(), axes, keepdim);
//   call.finish(out);
#pragma once

#include <memory>

#include "tensor/op_call.h"

namespace inlay::core {

class Call {
 public:
  // Names the op for errors and traces, refuses a write that would be lost, and moves an elementwise op under the mask
  // of its operands, if it can. See Note [Under a mask].
  Call(const OpInfo& op, Arguments arguments, Caller caller);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  // Drops the arguments that are temporaries. See Note [Temporaries].
  ~Call();

  void finish(Tensor& result);
  void finish(std::span<Tensor> results);
  void finish_each(std::initializer_list<Tensor*> results);

 private:
  struct UnderMask;
  struct Watching;

  const Argument& first_tensor() const;
  void prepare_write(bool is_outermost) const;
  void move_under_mask();
  void start_watching();
  Handle::Role role_of_view(const Tensor& result) const;

  const OpInfo& op_;
  Arguments arguments_;
  Scope scope_;
  std::unique_ptr<UnderMask> under_mask_;
  std::unique_ptr<Watching> watching_;
};

// The tensor whose method is running, in the form in which its entry point takes it.
class Self {
 public:
  explicit Self(Operand tensor) : operand_(std::move(tensor)) {}
  operator Operand&() { return operand_; }
  operator TensorRef() const { return operand_.tensor(); }

 private:
  Operand operand_;
};

// C++ reads 0 < x < 1 as (0 < x) < 1. Comparing two masks, or asking whether one equals a number, has a meaning.
void refuse_chain(const char* op, const Operand& left, const Operand& right, Handle::Role role);

}  // namespace inlay::core
