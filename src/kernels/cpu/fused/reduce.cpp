// Reductions of a program's values.
#include "kernels/cpu/reduction/reduce.h"

#include <optional>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/fused/kernels.h"
#include "kernels/cpu/fused/routine.h"
#include "kernels/cpu/fused/term_loop.h"
#include "kernels/cpu/parallel.h"

namespace inlay::kernels::cpu {
namespace {

// Gives a reduction the program's values as it asks for them.
class ProgramTerms final : public ComputedTerms {
 public:
  explicit ProgramTerms(const Program& program)
      : program_(program), routine_(program, program.value), walks_(program) {}

  bool can_run() const { return routine_.fits() && !walks_.is_slow && !is_complex(routine_.dtype()); }
  Terms terms() {
    const Step& step = program_.steps[program_.value];
    const bool is_in_memory =
        step.kind == Step::Kind::input && flat_count(program_.inputs[step.input]) == program_.values.numel();
    if (!is_in_memory) return {program_.values, this};
    View in_memory = program_.values;
    in_memory.data = program_.inputs[step.input].data;
    return {in_memory};
  }

  int64_t cost() const override { return routine_.cost(); }
  void compute(std::byte* out, const TermRows& rows) const override {
    const auto [first, width, height, row_step] = rows;
    TileInputs inputs(program_);
    Runner runner(routine_, inputs);
    for (int64_t row = 0; row < height; ++row) {
      for (int64_t at = 0; at < width; at += tile_capacity) {
        const int64_t count = std::min(tile_capacity, width - at);
        inputs.bring(routine_.inputs(), walks_, first + row * row_step + at, count);
        runner.write(out, count);
        out += count * program_.values.width();
      }
    }
  }

  bool prepare_to_add(const Reducer& reducer, bool across) override {
    if (reducer.sum == Reducer::Sum::of_other) return false;
    const Ending along = reducer.input == bool_ ? Ending::count : Ending::add_along;
    adder_.emplace(program_, walks_, across ? Ending::add_across : along, reducer.sum == Reducer::Sum::of_squares);
    return adder_->exists();
  }
  bool add(const Totals& totals, const TermRows& rows) const override { return adder_ && adder_->add(totals, rows); }

 private:
  const Program& program_;
  Routine routine_;
  RowMajorWalks walks_;
  std::optional<TermLoop> adder_;
};

// The program of the float32 values whose squares, in float64, are those of this one. A norm sums such squares.
std::optional<Program> before_squaring(const Program& program) {
  const Step& last = program.steps[program.value];
  const bool is_square = last.kind == Step::Kind::map && last.op == op_of<op::Mul> && last.from[0] == last.from[1];
  if (!is_square || last.dtype != float64) return std::nullopt;
  const Step& side = program.steps[last.from[0]];
  const int floats = side.kind == Step::Kind::cast ? side.from[0] : last.from[0];
  if (program.steps[floats].dtype != float32) return std::nullopt;
  Program before = program;
  before.value = floats;
  before.values.dtype = float32;
  return before;
}

struct Subtotal {
  double sum;  // or an int64
  int64_t count;
};

// One thread's share of a sum under a mask.
class MaskedSummer {
 public:
  MaskedSummer(const Program& program, const Routine& values, const Routine& mask, const RowMajorWalks& walks,
               const TermLoop& keeper)
      : values_(values),
        mask_(mask),
        walks_(walks),
        keeper_(keeper),
        reducer_(sum_reducer(values.dtype())),
        inputs_(program),
        value_runner_(values, inputs_),
        mask_runner_(mask, inputs_) {}

  Subtotal sum(int64_t begin, int64_t end) {
    Subtotal total = {};
    for (int64_t first = begin; first < end; first += tile_capacity) {
      const int64_t kept = keep_set(first, std::min(tile_capacity, end - first));
      if (kept > 0) reducer_.along({&total.sum, nullptr}, as_reducer_takes(kept), kept, 1, 0);
      total.count += kept;
    }
    return total;
  }

 private:
  // Brings the values under the mask into the room, and counts them. The one loop reads all the inputs, so it is used
  // only while the mask is dense.
  int64_t keep_set(int64_t first, int64_t count) {
    Bits bits = {nullptr, count, 0};
    if (was_sparse_ || !keeper_.exists() || !keeper_.keep_set(room_.bytes, bits.set, {first, count})) {
      inputs_.bring(mask_.inputs(), walks_, first, count);
      const std::byte* bytes = mask_runner_.all(room_.bytes, count);
      bits = mask_loops().pack(words_, bytes, count, bytes == room_.bytes ? Reach::near : Reach::far);
      if (bits.set > 0) {
        inputs_.bring(values_.inputs(), walks_, first, count);
        value_runner_.write_set(room_.bytes, bits);
      }
    }
    was_sparse_ = bits.is_sparse();
    return bits.set;
  }

  Tile as_reducer_takes(int64_t count) {
    if (values_.dtype() == reducer_.input) return room_.packed(reducer_.input, count);
    find_cast(reducer_.input, values_.dtype())(widened_.bytes, room_.bytes, count);
    return widened_.packed(reducer_.input, count);
  }

  const Routine& values_;
  const Routine& mask_;
  const RowMajorWalks& walks_;
  const TermLoop& keeper_;
  bool was_sparse_ = false;
  Reducer reducer_;
  TileInputs inputs_;
  Runner value_runner_;
  Runner mask_runner_;
  uint64_t words_[chunk_words];
  TileBuffer room_;
  TileBuffer widened_;
};

}  // namespace

bool CpuFused::sum(const View& out, const Program& program, double divisor) {
  if (const std::optional<Program> floats = before_squaring(program)) {
    ProgramTerms values(*floats);
    return values.can_run() && sum_squares_of_floats(out, values.terms(), divisor);
  }
  ProgramTerms values(program);
  return values.can_run() && sum_real(out, values.terms(), divisor);
}

bool CpuFused::find_extreme(Extreme extreme, const View& out, const Program& program) {
  ProgramTerms values(program);
  return values.can_run() && find_real_extreme(extreme, out, values.terms());
}

bool CpuFused::masked_sum(const View& out, const Program& program, bool takes_mean) {
  const Routine values(program, program.value);
  const Routine mask(program, program.mask);
  const RowMajorWalks walks(program);
  if (!values.fits() || !mask.fits() || walks.is_slow || is_complex(values.dtype())) return false;

  const TermLoop keeper(program, walks, Ending::keep_set);

  // One subtotal for each task, so that the total does not depend on how threads share them.
  const int64_t length = program.values.numel();
  const int64_t tasks = ceil_div(length, task_size);
  const Scratch<Subtotal> subtotals(backend(), tasks);
  parallel_for(tasks, task_size * (values.cost() + mask.cost()), [&](int64_t begin, int64_t end) {
    MaskedSummer summer(program, values, mask, walks, keeper);
    for (int64_t task = begin; task < end; ++task)
      subtotals[task] = summer.sum(task * task_size, std::min(length, (task + 1) * task_size));
  });

  if (!is_floating_point(values.dtype())) {
    int64_t sum = 0;
    for (int64_t task = 0; task < tasks; ++task) sum = op::Add::apply(sum, bit_cast<int64_t>(subtotals[task].sum));
    store_as(out.data, out.dtype, sum);
    return true;
  }
  Subtotal total = {};
  for (int64_t task = 0; task < tasks; ++task) {
    total.sum += subtotals[task].sum;
    total.count += subtotals[task].count;
  }
  const bool may_have_overflowed = values.dtype() == float64 && !std::isfinite(total.sum);
  if (may_have_overflowed) return false;
  store_as(out.data, out.dtype, takes_mean ? total.sum / static_cast<double>(total.count) : total.sum);
  return true;
}

}  // namespace inlay::kernels::cpu
