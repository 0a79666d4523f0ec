#include "kernels/cuda/fused/code.cuh"

namespace inlay::kernels::cuda {
namespace {

bool lay_out_operands(Code& code, const View& out, const Program& program) {
  const View absent;
  std::array<const View*, Code::max_operands> views;
  views.fill(&absent);
  views[0] = &out;
  for (size_t k = 0; k < program.inputs.size(); ++k) views[1 + k] = &program.inputs[k];
  const auto loop = plan_loop<Code::max_operands>(views, Order::memory);
  if (loop.rank > Code::max_axes) return false;

  code.rank = loop.rank;
  for (int axis = 0; axis + 1 < loop.rank; ++axis) code.size[axis] = Divider::by(loop.size[axis]);
  for (int k = 0; k < Code::max_operands; ++k) {
    const int64_t width = views[k]->width();
    code.operands[k].data = views[k]->data + loop.start[k] * width;
    for (int axis = 0; axis < loop.rank; ++axis) code.operands[k].stride[axis] = loop.stride[axis][k] * width;
  }
  // A thread keeps its indices in 32 bits, but for the outermost.
  return std::all_of(loop.size, loop.size + loop.rank - 1, [](int64_t size) { return size <= UINT32_MAX; });
}

// The last step gives the values.
LoweredSteps steps_of(const Program& program, WhereClear where_clear) {
  LoweredSteps steps;
  if (!program.has_mask()) {
    steps.include(program, program.value);
    return steps;
  }
  const auto mask = static_cast<uint8_t>(steps.include(program, program.mask));
  const auto value = static_cast<uint8_t>(steps.include(program, program.value));
  const DType dtype = program.values.dtype;
  const Step output = {.kind = Step::Kind::input, .dtype = dtype, .input = UINT8_MAX};
  const Step zero = {.kind = Step::Kind::constant, .dtype = dtype};
  const auto otherwise = static_cast<uint8_t>(steps.add(where_clear == WhereClear::output ? output : zero));
  const Step choice = {.kind = Step::Kind::map,
                       .dtype = dtype,
                       .arity = 3,
                       .from = {mask, value, otherwise},
                       .compute = dtype,
                       .op = op_of<op::Select>};
  steps.append(choice);
  return steps;
}

uint64_t word_for(const Step& constant) {
  const void* from = constant.constant.data();
  switch (held_for(constant.dtype)) {
    case Holds::float64: return bit_cast<uint64_t>(load_as<double>(from, constant.dtype));
    case Holds::float32: return bit_cast<uint32_t>(load_as<float>(from, constant.dtype));
    default: return load_as<int64_t>(from, constant.dtype);
  }
}

class Assembler {
 public:
  Assembler(Code& code, const LoweredSteps& steps)
      : code_(code), steps_(steps), last_uses_(steps.last_uses()), places_(steps.size()) {}

  bool add_all() {
    for (int index = 0; index < steps_.size(); ++index) {
      const bool is_added = steps_[index].kind == Step::Kind::constant ? add_constant(index) : add_instruction(index);
      if (!is_added) return false;
    }
    return slots_.size() <= Code::max_slots;
  }

 private:
  bool add_constant(int index) {
    if (constants_ == Code::max_constants) return false;
    code_.constants[constants_] = word_for(steps_[index]);
    places_[index] = Instruction::first_constant + constants_++;
    return index + 1 < steps_.size();  // the values are the latest, which a constant never is
  }

  bool add_instruction(int index) {
    if (code_.length == Code::max_instructions) return false;
    const Step& step = steps_[index];
    Instruction& instruction = code_.instructions[code_.length++];
    instruction = {.kind = step.kind, .dtype = static_cast<uint8_t>(step.dtype)};
    if (step.kind == Step::Kind::input) {
      instruction.op_or_input = step.input == UINT8_MAX ? 0 : 1 + step.input;
    } else {
      instruction.op_or_input = static_cast<uint8_t>(step.op);
      instruction.operands_hold = held_for(steps_[step.operands().back()].dtype);
    }
    for (int k = 0; k < step.arity; ++k)
      instruction.from[k] = step.from[k] == latest_ ? Instruction::latest : places_[step.from[k]];

    if (last_uses_[index] > next_instruction_after(index))
      instruction.to = places_[index] = Instruction::first_slot + slots_.take(last_uses_[index], index);
    latest_ = index;
    return true;
  }

  int next_instruction_after(int index) const {
    int next = index + 1;
    while (next < steps_.size() && steps_[next].kind == Step::Kind::constant) ++next;
    return next;
  }

  Code& code_;
  const LoweredSteps& steps_;
  std::vector<int> last_uses_;
  std::vector<uint8_t> places_;
  SlotPool slots_;
  int constants_ = 0;
  int latest_ = -1;
};

}  // namespace

std::optional<Assembled> assemble(const View& out, const Program& program, WhereClear where_clear) {
  Assembled assembled = {.steps = steps_of(program, where_clear)};
  const LoweredSteps& steps = assembled.steps;
  if (!steps.is_valid()) return std::nullopt;
  for (int index = 0; index < steps.size(); ++index) {
    const bool is_rare = steps[index].kind == Step::Kind::map && facts_of(steps[index].op).is_rare;
    if (is_rare || is_complex(steps[index].dtype)) return std::nullopt;
    if (element_size(steps[index].dtype) == 8) assembled.needs_wide_words = true;
  }
  const bool fits = lay_out_operands(assembled.code, out, program) && Assembler(assembled.code, steps).add_all();
  return fits ? std::optional(std::move(assembled)) : std::nullopt;
}

}  // namespace inlay::kernels::cuda
