#include "kernels/cpu/fused/one_loop.h"

#include <atomic>

#include "kernels/cpu/fused/plan.h"
#include "kernels/cpu/parallel.h"

namespace inlay::kernels::cpu {
namespace {

constexpr int64_t piece_length = 16384;

// Every other statement takes its pieces from the last to the first. It then starts on what the one before has left in
// the cache, which is worth up to a tenth on grids that do not quite fit.
bool takes_turn_backwards(int64_t elements) {
  static constinit std::atomic<bool> went_back = false;
  if (elements <= 4 * piece_length) return false;
  const bool goes_back = !went_back.load(std::memory_order_relaxed);
  went_back.store(goes_back, std::memory_order_relaxed);
  return goes_back;
}

template <int N>
class OneLoop {
 public:
  OneLoop(const View& out, const Program& program)
      : program_(program), views_(operands_of_store<N>(out, program)), walk_(plan_loop<N>(views_, Order::memory)) {}

  bool run() {
    if (walk_.stride[0][0] != 1 || (walk_.rank > 1 && walk_.size[0] < short_row)) return false;
    Goal goal = {.value = program_.value, .is_one_loop = true, .mask = program_.mask, .reach = reach()};
    // A mask that is in memory may be sparse, and tiles then skip most of the other inputs.
    if (goal.reach != Reach::near && program_.has_mask() && !program_.steps[program_.mask].is_computed()) return false;
    for (size_t k = 0; k < program_.inputs.size(); ++k) {
      const int64_t step = walk_.stride[0][1 + k];
      if (step != 0 && step != 1) return false;
      goal.uniform[k] = step == 0;
    }
    const Plan* plan = Plan::of(program_, goal).get();
    if (!plan->fits) return false;

    constexpr int64_t longest_whole_row = 4096;
    const int64_t grain = walk_.size[0] <= longest_whole_row && walk_.rank > 1 ? walk_.size[0] : 64;
    const int64_t cost = views_[0]->width() + plan->bytes_read + plan->arithmetic;
    const Plan::Call& call = plan->calls[0];
    const bool goes_back = goal.reach == Reach::near && takes_turn_backwards(walk_.count);
    const int64_t piece = goes_back ? ceil_div(piece_length, grain) * grain : walk_.count;
    const auto run_share = [&](int64_t begin, int64_t end) {
      for (int64_t first = begin + (end - begin - 1) / piece * piece; first >= begin; first -= piece) {
        const int64_t last = std::min(end, first + piece);
        for (int64_t at = first; at < last;) at += run_rows(call, at, last);
      }
    };
    parallel_for(walk_.count, cost, run_share, grain);
    return true;
  }

 private:
  // A line that has just been loaded gains nothing from bypassing the cache.
  Reach reach() const {
    const View& out = *views_[0];
    if (reach_of(walk_.count * out.width() * 3 / 2) != Reach::beyond_cache) return Reach::near;
    const bool is_read = std::ranges::count(program_.inputs, out.data, &View::data) > 0 || program_.has_mask();
    const auto first = reinterpret_cast<uintptr_t>(out.data + walk_.start[0] * out.width());
    bool starts_lines = first % 64 == 0 && (walk_.rank == 1 || walk_.size[0] % 64 == 0);
    for (int axis = 1; axis < walk_.rank; ++axis) starts_lines &= walk_.stride[axis][0] % 64 == 0;
    return starts_lines && !is_read && out.width() >= 2 ? Reach::beyond_cache : Reach::far;
  }

  // Runs a part of one row, or as many whole ones as lie along one axis, and gives their number of elements.
  int64_t run_rows(const Plan::Call& call, int64_t begin, int64_t end) const {
    const int64_t length = walk_.size[0];
    const bool has_rows = walk_.rank > 1;
    Rows rows;
    rows.width = has_rows ? std::min(end - begin, length - begin % length) : end - begin;
    rows.height = 1;
    if (has_rows && rows.width == length)
      rows.height = std::min((end - begin) / length, walk_.size[1] - begin / length % walk_.size[1]);

    int64_t offsets[N];
    walk_.offsets(begin, offsets);
    Rows::Stream* stream = rows.streams;
    for (const int place : call.places) {
      if (place >= Plan::first_constant) {
        *stream++ = {program_.steps[place - Plan::first_constant].constant.data(), 0};
        continue;
      }
      const int k = place < Plan::target ? 1 + place : 0;
      const int64_t width = views_[k]->width();
      *stream++ = {views_[k]->data + offsets[k] * width, has_rows ? walk_.stride[1][k] * width : 0};
    }
    call.loop->run(rows);
    return rows.width * rows.height;
  }

  const Program& program_;
  std::array<const View*, N> views_;
  Loop<N> walk_;
};

}  // namespace

bool store_in_one_loop(const View& out, const Program& program) {
  constexpr int few = 3;  // planning a walk takes time for every operand that it has room for
  if (program.inputs.size() <= few) return OneLoop<1 + few>(out, program).run();
  return OneLoop<1 + max_inputs>(out, program).run();
}

bool map_in_one_loop(const View& out, std::optional<Op> op, DType compute, std::span<const View> in, const View* mask) {
  // A mask that is repeated lets that kernel skip whole rows.
  const bool is_repeated = mask != nullptr && mask->numel() != out.numel();
  if (out.numel() < tile_capacity || is_repeated || (op && facts_of(*op).takes_mask)) return false;
  View inputs[max_arity + 1];
  Step steps[max_arity + 2];
  uint8_t count = 0;
  const auto read = [&](const View& view) {
    inputs[count] = view;
    steps[count] = {.kind = Step::Kind::input, .dtype = view.dtype, .input = count};
    ++count;
  };
  std::ranges::for_each(in, read);
  if (mask != nullptr) read(*mask);
  Program program = {.values = out, .inputs = {inputs, count}, .steps = {steps, count}, .value = 0};
  if (mask != nullptr) program.mask = count - 1;
  if (op) {
    steps[count] = {.kind = Step::Kind::map, .dtype = out.dtype, .compute = compute, .op = *op};
    for (Step& step = steps[count]; step.arity < in.size(); ++step.arity) step.from[step.arity] = step.arity;
    program.value = count;
    program.steps = {steps, count + size_t{1}};
  }
  return store_in_one_loop(out, program);
}

}  // namespace inlay::kernels::cpu
