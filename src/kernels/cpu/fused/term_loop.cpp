#include "kernels/cpu/fused/term_loop.h"

#include <optional>

#include "kernels/cpu/walk.h"

namespace inlay::kernels::cpu {
namespace {

bool has_ending(DType dtype, Ending ending) {
  if (ending == Ending::count) return dtype == bool_;
  if (ending == Ending::keep_set) return instruction_set() == InstructionSet::avx512 && element_size(dtype) >= 4;
  return dtype == float32 || dtype == float64;
}

// The elements between the starts of two rows in one input, if each row lies within a run of its walk.
std::optional<int64_t> row_distance(const Loop<1>& walk, const TermRows& terms) {
  if (walk.rank == 1) return terms.row_step * walk.stride[0][0];
  const int64_t run = walk.size[0];
  const int64_t end_of_first = terms.first % run + terms.width;
  if (end_of_first + (terms.height - 1) * terms.row_step <= run) return terms.row_step * walk.stride[0][0];
  if (end_of_first > run || terms.row_step % run != 0) return std::nullopt;
  const int64_t runs_apart = terms.row_step / run;
  const int64_t last_run = terms.first / run % walk.size[1] + (terms.height - 1) * runs_apart;
  if (last_run >= walk.size[1]) return std::nullopt;
  return runs_apart * walk.stride[1][0];
}

}  // namespace

TermLoop::TermLoop(const Program& program, const RowMajorWalks& walks, Ending ending, bool adds_squares)
    : program_(program), walks_(walks), ending_(ending) {
  if (!has_ending(program.steps[program.value].dtype, ending)) return;
  Goal goal = {.value = program.value, .is_one_loop = true, .ending = ending, .adds_squares = adds_squares};
  if (ending == Ending::keep_set) goal.mask = program.mask;
  if (TileInputs::are_far(program)) goal.reach = Reach::far;
  for (size_t k = 0; k < program.inputs.size(); ++k) {
    const int64_t step = walks.of_input[k].stride[0][0];
    if (step != 0 && step != 1) return;
    goal.uniform[k] = step == 0;
  }
  plan_ = Plan::of(program, goal);
}

bool TermLoop::point_at_inputs(Rows& rows, const TermRows& terms) const {
  rows.width = terms.width;
  rows.height = terms.height;
  const std::vector<uint8_t>& places = plan_->calls[0].places;
  for (size_t k = 0; k + 1 < places.size(); ++k) {
    const int place = places[k];
    if (place >= Plan::first_constant) {
      rows.streams[k] = {program_.steps[place - Plan::first_constant].constant.data(), 0};
    } else if (place == Plan::target) {
      rows.streams[k] = {};
    } else {
      const View& input = program_.inputs[place];
      const Loop<1>& walk = walks_.of_input[place];
      const std::optional<int64_t> distance = row_distance(walk, terms);
      if (!distance) return false;
      rows.streams[k] = {input.data + offset_at(walk, terms.first) * input.width(), *distance * input.width()};
    }
  }
  return true;
}

void TermLoop::run(Rows& rows, void* out, int64_t row_bytes) const {
  const Plan::Call& call = plan_->calls[0];
  rows.streams[call.places.size() - 1] = {static_cast<std::byte*>(out), row_bytes};
  call.loop->run(rows);
}

bool TermLoop::add(const Totals& totals, const TermRows& terms) const {
  if (ending_ == Ending::add_along) return add_along(static_cast<double*>(totals.values), terms);
  Rows rows;
  if (!point_at_inputs(rows, terms)) return false;
  run(rows, totals.values, ending_ == Ending::count ? sizeof(int64_t) : 0);
  return true;
}

// See Note [Order of a sum].
bool TermLoop::add_along(double* totals, const TermRows& terms) const {
  const int64_t chained = sum_chains * (vector_bytes() / element_size(float64));
  Rows rows;
  if (terms.width < chained || !point_at_inputs(rows, terms)) return false;

  constexpr int64_t batch = 16;
  constexpr int64_t pitch = 2 * sum_chains * 8;  // the chains of AVX-512, and as many again
  alignas(64) double shortened[batch * pitch];
  const Tile tile = {reinterpret_cast<std::byte*>(shortened), float64, 1, pitch};
  const Reducer::Fold finish = sum_reducer(float64).along;
  const std::span reads(rows.streams, plan_->calls[0].places.size() - 1);
  for (int64_t row = 0; row < terms.height; row += batch) {
    if (row > 0) {
      for (Rows::Stream& stream : reads) stream.data += batch * stream.row_bytes;
    }
    rows.height = std::min(batch, terms.height - row);
    run(rows, shortened, pitch * sizeof(double));
    finish({totals + row, nullptr}, tile, chained + terms.width % chained, rows.height, 0);
  }
  return true;
}

bool TermLoop::keep_set(std::byte* out, int64_t& kept, const TermRows& terms) const {
  Rows rows;
  if (!point_at_inputs(rows, terms)) return false;
  rows.kept = &kept;
  run(rows, out, 0);
  return true;
}

}  // namespace inlay::kernels::cpu
