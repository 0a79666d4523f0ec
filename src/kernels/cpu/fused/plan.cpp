// Cuts a program's steps into calls: an emitted loop for each run of steps that have rules, and else an ordinary loop.
#include "kernels/cpu/fused/plan.h"

#include <optional>

namespace inlay::kernels::cpu {
namespace {

// A dtype of the same width that has a loop for Select.
DType selectable(DType dtype) { return computed(dtype) == dtype ? dtype : int16; }

// A function of the C library, or its vector form, takes about as long as this many additions.
int64_t weight_of(const Step& step) {
  if (step.kind == Step::Kind::cast) return 1;
  const int64_t on_reals = facts_of(step.op).is_costly ? 12 : 1;
  return is_complex(step.compute) ? 4 * on_reals : on_reals;
}

// A constant forgets its value, and has as its `input` the step of the program that holds that.
LoweredSteps lowered(const Program& program, const Goal& goal) {
  std::vector<Step> unvalued(program.steps.begin(), program.steps.end());
  for (size_t index = 0; index < unvalued.size(); ++index) {
    Step& step = unvalued[index];
    if (step.kind == Step::Kind::constant)
      step = {.kind = step.kind, .dtype = step.dtype, .input = static_cast<uint8_t>(index)};
  }
  Program shape = program;
  shape.steps = unvalued;
  LoweredSteps steps;
  const auto value = static_cast<uint8_t>(steps.include(shape, goal.value));
  if (goal.mask == Program::no_mask) return steps;
  const auto mask = static_cast<uint8_t>(steps.include(shape, goal.mask));
  const DType dtype = steps[value].dtype;
  const auto old = static_cast<uint8_t>(steps.add({.kind = Step::Kind::input, .dtype = dtype, .input = Plan::target}));
  steps.append({.kind = Step::Kind::map,
                .dtype = dtype,
                .arity = 3,
                .from = {mask, value, old},
                .compute = dtype,
                .op = op_of<op::Select>});
  return steps;
}

// The value is that of the last step.
class Planner {
 public:
  Planner(const LoweredSteps& steps, const Goal& goal, InstructionSet set)
      : steps_(steps), goal_(goal), set_(set), last_uses_(steps.last_uses()), places_(steps.size()) {
    for (int index = 0; index < steps.size(); ++index) {
      if (element_size(steps[index].dtype) == 8 && !is_complex(steps[index].dtype)) lane_bytes_ = 8;
    }
  }

  Plan run() {
    std::vector<int> run;
    for (int index = 0; index < steps_.size(); ++index) {
      if (!steps_[index].is_computed()) {
        place_leaf(index);
      } else if (EmittedLoop::has_rule(steps_, index, set_, lane_bytes_)) {
        run.push_back(index);
      } else {
        if (goal_.is_one_loop) return {};
        add_run(std::exchange(run, {}));
        add_ordinary(index);
      }
    }
    add_run(run);
    const int last = steps_.size() - 1;
    plan_.result = block_of(last);
    plan_.widest = std::max(plan_.widest, element_size(steps_[last].dtype));
    plan_.slot_count = slots_.size();
    const bool is_one_loop = plan_.calls.size() == 1 && plan_.calls[0].loop;
    plan_.fits = slots_.size() <= Plan::max_slots && (is_one_loop || !goal_.is_one_loop);
    return std::move(plan_);
  }

 private:
  void place_leaf(int index) {
    const Step& step = steps_[index];
    if (step.kind == Step::Kind::constant) {
      places_[index] = Plan::first_constant + step.input;
      return;
    }
    places_[index] = step.input;
    if (step.input != Plan::target) plan_.inputs.set(step.input);
    plan_.bytes_read += element_size(step.dtype);
    plan_.widest = std::max(plan_.widest, element_size(step.dtype));
  }

  int take_slot(int index, int needed_until, int now) {
    plan_.widest = std::max(plan_.widest, element_size(steps_[index].dtype));
    return Plan::first_slot + slots_.take(needed_until, now);
  }

  // A repeated constant is written once, so its slot serves for nothing else.
  int block_of(int index) {
    const Step& step = steps_[index];
    if (step.kind != Step::Kind::constant) return places_[index];
    const auto known = std::ranges::find(plan_.repeated, step.input, &Plan::Repeated::step);
    if (known != plan_.repeated.end()) return known->place;
    return plan_.repeated.emplace_back(Plan::Repeated{step.input, take_slot(index, steps_.size(), 0)}).place;
  }

  void add_ordinary(int index) {
    const Step& step = steps_[index];
    const DType last_operand = steps_[step.operands().back()].dtype;
    Plan::Call call;
    for (int k = 0; k < max_arity; ++k) call.places.push_back(block_of(step.from[k < step.arity ? k : 0]));
    places_[index] = take_slot(index, last_uses_[index], index);
    call.places.push_back(places_[index]);
    if (step.kind == Step::Kind::cast) {
      call.cast = find_cast(step.dtype, last_operand);
    } else {
      call.map = find_loop(step.op, selectable(step.compute)).run;
    }
    plan_.calls.push_back(std::move(call));
    plan_.arithmetic += weight_of(step) * std::max(element_size(step.dtype), element_size(last_operand));
  }

  LoopSpec spec_of(const std::vector<int>& run) const {
    LoopSpec spec = {.set = set_, .lane_bytes = lane_bytes_, .reach = goal_.reach, .computed = run};
    spec.keeps_target = goal_.mask != Program::no_mask;
    spec.ending = goal_.ending;
    spec.adds_squares = goal_.adds_squares;
    for (const int index : run) {
      for (const int from : steps_[index].operands()) {
        const bool is_known =
            std::ranges::count(run, from) + std::ranges::count(spec.reads, from, &LoopSpec::Read::step) > 0;
        const int place = places_[from];
        const bool is_uniform = place >= Plan::first_constant || (place < max_inputs && goal_.uniform[place]);
        if (!is_known) spec.reads.push_back({from, is_uniform});
      }
      if (index == run.back() || last_uses_[index] > run.back()) spec.writes.push_back(index);
    }
    return spec;
  }

  // The ordinary loops of bytes and of 16-bit integers take more of them at a time than an emitted one does.
  bool is_worth_emitting(const std::vector<int>& run) const {
    const auto is_wide = [&](int index) { return element_size(computed(steps_[index].dtype)) >= 4; };
    return std::ranges::any_of(
        run, [&](int index) { return is_wide(index) || std::ranges::any_of(steps_[index].operands(), is_wide); });
  }

  void add_run(const std::vector<int>& run) {
    const LoopSpec spec = spec_of(run);
    const bool has_room = spec.reads.size() + spec.writes.size() <= Rows::max_streams;
    Plan::Call call;
    if (has_room && is_worth_emitting(run)) call.loop = EmittedLoop::emit(steps_, spec);
    if (!call.loop) {
      for (const int index : run) add_ordinary(index);
      return;
    }
    for (const LoopSpec::Read& read : spec.reads) call.places.push_back(places_[read.step]);
    for (const int index : spec.writes) {
      places_[index] = take_slot(index, last_uses_[index], run.front());
      call.places.push_back(places_[index]);
    }
    plan_.calls.push_back(std::move(call));
    plan_.arithmetic += std::ssize(run) * lane_bytes_ / 4;
  }

  const LoweredSteps& steps_;
  const Goal& goal_;
  InstructionSet set_;
  int lane_bytes_ = 4;
  std::vector<int> last_uses_;
  std::vector<int> places_;
  SlotPool slots_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const Program& program, const Goal& goal, InstructionSet set) {
  const LoweredSteps steps = lowered(program, goal);
  return steps.is_valid() ? Planner(steps, goal, set).run() : Plan();
}

}  // namespace inlay::kernels::cpu
