#include "kernels/cuda/fused/code.cuh"
#include "kernels/cuda/fused/compiled/layout.cuh"

namespace inlay::kernels::cuda::compiled {
namespace {

static_assert(max_operands == Code::max_operands && max_constants == Code::max_constants);
static_assert(block_size == cuda::block_size);

using Operands = std::array<const View*, max_operands>;

Division division_by(int64_t divisor) {
  const int shift = ceil_log2(divisor);
  const uint64_t magic = (((uint64_t{1} << shift) - divisor) << 32) / divisor + 1;
  return {static_cast<uint32_t>(divisor), static_cast<uint32_t>(magic), static_cast<uint32_t>(shift)};
}

// Those that no step reads are left out, so that they cannot spoil the layout.
Operands operands_of(const View& out, const Program& program, const LoweredSteps& steps) {
  static constexpr View absent = {.dtype = uint8};
  Operands operands;
  operands.fill(&absent);
  operands[0] = &out;
  for (int index = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    if (step.kind == Step::Kind::input && operand_of(step) > 0)
      operands[operand_of(step)] = &program.inputs[step.input];
  }
  return operands;
}

bool has_short_offsets(const View* operand) {
  int64_t farthest = 0;
  for (int axis = 0; axis < operand->rank; ++axis)
    farthest += (operand->shape[axis] - 1) * std::abs(operand->strides[axis]);
  return farthest <= INT32_MAX;
}

bool fits_32_bits(const Program& program, const Operands& operands) {
  return program.values.numel() <= INT32_MAX && std::ranges::all_of(operands, has_short_offsets);
}

// Takes the loop's axes from `first` up to `last`, unless they are too many.
bool take_axes(Axes& axes, uint8_t& rank, const Loop<max_operands>& loop, int first, int last) {
  if (last - first > max_axes) return false;
  rank = static_cast<uint8_t>(last - first);
  for (int axis = 0; axis < rank; ++axis) {
    if (axis + 1 < rank) axes.size[axis] = division_by(loop.size[first + axis]);
    for (int k = 0; k < max_operands; ++k) axes.stride[k][axis] = static_cast<int32_t>(loop.stride[first + axis][k]);
  }
  return true;
}

void describe_operands(Plan& plan, const Operands& operands) {
  for (int k = 0; k < max_operands; ++k) {
    const int32_t* strides = plan.arguments.along.stride[k];
    const bool is_dense = plan.form.along_rank == 1 && strides[0] == 1;
    const bool repeats = std::all_of(strides, strides + max_axes, [](int32_t stride) { return stride == 0; });
    plan.form.spacing[k] = repeats ? Spacing::repeated : (is_dense ? Spacing::dense : Spacing::strided);
    plan.form.width[k] = static_cast<uint8_t>(operands[k]->width());
  }
}

Plan plan_of(const LoweredSteps& steps, DType out_type) {
  Plan plan = {.steps = &steps, .form = {.vector = 1, .out_type = out_type}};
  uint64_t* next = plan.arguments.constants;
  for (int index = 0; index < steps.size(); ++index)
    if (steps[index].kind == Step::Kind::constant) memcpy(next++, steps[index].constant.data(), sizeof *next);
  return plan;
}

// As many elements as fill a vector of the widest operand; or 1, unless every line of every operand is made of such.
int vector_for(const Plan& plan, const Loop<max_operands>& loop, const Operands& operands) {
  int64_t widest = 1;
  for (const View* operand : operands) widest = std::max(widest, operand->width());
  const int vector = std::min(static_cast<int>(vector_bytes / widest), 8);
  if (loop.size[0] % vector != 0 || plan.form.spacing[0] != Spacing::dense) return 1;
  for (int k = 0; k < max_operands; ++k) {
    if (plan.form.spacing[k] == Spacing::repeated) continue;
    const bool is_whole =
        is_aligned(plan.arguments.data[k], vector * operands[k]->width()) && steps_by(loop, k, vector, 1);
    if (plan.form.spacing[k] != Spacing::dense || !is_whole) return 1;
  }
  return vector;
}

// Enough to repay a thread's divisions, and few enough that all their inputs stay in registers.
int elements_per_thread(const Operands& operands) {
  int64_t bytes = 0;
  for (const View* operand : operands) bytes += operand->width();
  return bytes > 48 ? 4 : 8;
}

}  // namespace

std::optional<Plan> plan_store(const View& out, const Program& program, const LoweredSteps& steps) {
  const Operands operands = operands_of(out, program, steps);
  if (!fits_32_bits(program, operands)) return std::nullopt;
  const auto loop = plan_loop<max_operands>(operands, Order::memory);
  Plan plan = plan_of(steps, out.dtype);
  Form& form = plan.form;
  Arguments& arguments = plan.arguments;
  if (!take_axes(arguments.along, form.along_rank, loop, 0, 1) ||
      !take_axes(arguments.across, form.across_rank, loop, 1, loop.rank))
    return std::nullopt;
  for (int k = 0; k < max_operands; ++k) arguments.data[k] = operands[k]->data + loop.start[k] * operands[k]->width();
  describe_operands(plan, operands);

  const int vector = vector_for(plan, loop, operands);
  const int64_t units = loop.size[0] / vector;
  const Lines lines = Lines::of(loop.count / loop.size[0], units, vector * out.width(),
                                std::max(elements_per_thread(operands) / vector, 1));
  if (lines.threads() > INT32_MAX - block_size) return std::nullopt;
  form.shift = static_cast<uint8_t>(lines.shift);
  form.vector = static_cast<uint8_t>(vector);
  form.units = static_cast<uint8_t>(ceil_div(units, lines.ranges.divisor << lines.shift));
  form.has_parts = lines.ranges.divisor > 1;
  arguments.lines = static_cast<uint32_t>(lines.count);
  arguments.length = static_cast<uint32_t>(loop.size[0]);
  arguments.parts = division_by(lines.ranges.divisor);
  plan.blocks = ceil_div(lines.threads(), block_size);
  return plan;
}

std::optional<Plan> plan_reduction(const View& out, const Program& program, const LoweredSteps& steps,
                                   const ThreadGroups& groups) {
  Operands operands = operands_of(out, program, steps);
  if (!fits_32_bits(program, operands)) return std::nullopt;
  const auto across = plan_loop<max_operands>(operands, Order::logical);

  int64_t reduced_shape[max_rank];
  const int64_t no_steps[max_rank] = {};
  for (int axis = 0; axis < out.rank; ++axis)
    reduced_shape[axis] = out.shape[axis] == 1 ? program.values.shape[axis] : 1;
  const View reduced = {out.data, out.dtype, out.rank, reduced_shape, no_steps};
  operands[0] = &reduced;
  const auto along = plan_loop<max_operands>(operands, Order::logical);

  Plan plan = plan_of(steps, out.dtype);
  Form& form = plan.form;
  Arguments& arguments = plan.arguments;
  if (!take_axes(arguments.along, form.along_rank, along, 0, along.rank) ||
      !take_axes(arguments.across, form.across_rank, across, 0, across.count == 1 ? 0 : across.rank))
    return std::nullopt;
  for (int k = 0; k < max_operands; ++k) arguments.data[k] = operands[k]->data;
  describe_operands(plan, operands);

  // A thread with few elements would spend most of its time on joining the results, so it does the work of two or
  // four. A group stays wide enough to read whole sectors.
  int shift = groups.shift;
  while (groups.along && shift > 3 && groups.shift - shift < 2 && groups.length <= int64_t{16} << shift) --shift;
  form.shift = static_cast<uint8_t>(shift);
  form.units = static_cast<uint8_t>(1 << (groups.shift - shift));
  form.is_along = groups.along;
  form.has_parts = groups.parts > 1;
  arguments.lines = static_cast<uint32_t>(groups.lines);
  arguments.length = static_cast<uint32_t>(groups.length);
  arguments.parts = division_by(groups.parts);
  arguments.part_length = static_cast<uint32_t>(groups.part_length);
  plan.blocks = ceil_div(groups.lines, block_size >> shift) * groups.parts;
  return plan;
}

}  // namespace inlay::kernels::cuda::compiled
