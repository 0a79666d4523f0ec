#include "lazy/unfused.h"

#include <array>
#include <vector>

#include "kernels/functors.h"
#include "tensor/array.h"
#include "tensor/backends.h"

namespace inlay::core {
namespace {

using kernels::Step;
using kernels::View;

class Interpreter {
 public:
  Interpreter(const kernels::Program& program, Device device)
      : program_(program), device_(device), backend_(backend_of(device)) {}

  // Runs the steps that a step needs, and that step too, unless that has been done.
  View value_of(int index) {
    const Step& step = program_.steps[index];
    if (step.kind == Step::Kind::input) return program_.inputs[step.input];
    if (step.kind == Step::Kind::constant)
      return {.data = const_cast<std::byte*>(step.constant.data()), .dtype = step.dtype, .immediate = true};

    results_.resize(program_.steps.size());
    Array& result = results_[index];
    if (!result.storage) {
      const View& all = program_.values;
      result = Array::allocate(Shape(all.shape, all.shape + all.rank), step.dtype, device_);
      run_into(result.view(), index);
    }
    return result.view();
  }

  void run_into(const View& out, int index) {
    const Step& step = program_.steps[index];
    if (!step.is_computed()) {
      backend_.movement().copy(out, value_of(index));
      return;
    }
    std::array<View, kernels::max_arity> in;
    for (size_t k = 0; k < in.size(); ++k) {
      if (k < step.arity) in[k] = value_of(step.from[k]);
    }
    if (step.kind == Step::Kind::cast) {
      backend_.movement().copy(out, in[0]);
    } else if (step.op == kernels::op_of<kernels::op::Select>) {
      run_fill(backend_, out, in[2], in[0], in[1]);
    } else {
      backend_.elementwise().map(step.op, step.compute, out, {in.data(), step.arity});
    }
    release_operands_of(index);
  }

 private:
  // Frees those that no other step works on.
  void release_operands_of(int index) {
    for (const uint8_t operand : program_.steps[index].operands()) {
      const auto uses_it = [&](const Step& step) { return std::ranges::count(step.operands(), operand) > 0; };
      const bool is_wanted = operand == program_.value || operand == program_.mask;
      const bool is_shared = std::ranges::count_if(program_.steps, uses_it) > 1;
      if (operand < results_.size() && !is_wanted && !is_shared) results_[operand] = {};
    }
  }

  const kernels::Program& program_;
  Device device_;
  kernels::Backend& backend_;
  std::vector<Array> results_;
};

}  // namespace

void run_unfused(const View& out, const kernels::Program& program, Device device) {
  Interpreter interpreter(program, device);
  if (!program.has_mask()) {
    interpreter.run_into(out, program.value);
    return;
  }
  const View mask = interpreter.value_of(program.mask);
  run_fill(backend_of(device), out, out, mask, interpreter.value_of(program.value));
}

void run_fill(kernels::Backend& backend, const View& out, const View& in, const View& mask, const View& value) {
  if (!mask.immediate && backend.masked().fill(out, in, mask, value)) return;
  const kernels::Op select = kernels::op_of<kernels::op::Select>;
  backend.elementwise().map(select, kernels::computed(out.dtype), out, std::array{mask, value, in});
}

}  // namespace inlay::core
