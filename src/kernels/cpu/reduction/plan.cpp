#include "kernels/cpu/reduction/plan.h"

#include "kernels/cpu/parallel.h"

namespace inlay::kernels::cpu {
namespace {

constexpr int64_t largest_group = 1024;  // outputs

}  // namespace

ReductionPlan::ReductionPlan(const Reducer& reducer, const View& out, const Terms& terms)
    : reducer_(reducer), in_(terms.view), computed_(terms.computed) {
  const View& in = terms.view;
  int64_t reduced_shape[max_rank];
  for (int axis = 0; axis < in.rank; ++axis) reduced_shape[axis] = out.shape[axis] == 1 ? in.shape[axis] : 1;
  const View kept{in.data, in.dtype, in.rank, out.shape, in.strides};
  const View reduced{in.data, in.dtype, in.rank, reduced_shape, in.strides};
  kept_ = plan_loop<2>({&kept, &out}, Order::memory);
  reduced_ = plan_loop<1>({&reduced}, reducer.gives_position ? Order::logical : Order::memory);

  // The innermost run of each.
  const int64_t outputs = kept_.size[0];
  const int64_t output_step = kept_.stride[0][0];
  const int64_t positions = reduced_.size[0];
  const int64_t position_step = reduced_.stride[0][0];
  if (positions < short_row) {
    across_ = outputs > positions;
  } else {
    across_ = outputs >= short_row / 2 && std::abs(output_step) < std::abs(position_step);
  }
  direct_ = in.dtype == reducer.input && (across_ ? output_step : position_step) == 1;
  const bool is_long_enough = across_ || positions >= 2 * short_row;
  terms_add_ = computed_ != nullptr && direct_ && is_long_enough && terms.computed->prepare_to_add(reducer, across_);

  if (across_) {
    const bool fills_a_tile = reduced_.count * (largest_group / 4) >= tile_capacity;
    const int64_t staged = fills_a_tile ? largest_group / 4 : tile_capacity / std::max<int64_t>(reduced_.count, 2);
    group_ = std::min(outputs, direct_ ? largest_group : staged / 16 * 16);
    chunk_ = std::max<int64_t>(256, task_size / group_);
  } else {
    const int64_t buffered = direct_ ? 2 * tile_capacity : tile_capacity;
    const int64_t rows_in_a_tile = (terms_add_ ? task_size : buffered) / std::max<int64_t>(positions, 1);
    group_ = std::clamp<int64_t>(rows_in_a_tile, 1, std::min(outputs, largest_group));
    chunk_ = task_size;
  }
  groups_per_run_ = ceil_div(outputs, group_);
  groups_ = groups_per_run_ * (kept_.count / outputs);
}

bool ReductionPlan::can_run() const {
  if (computed_ == nullptr || in_.numel() <= tile_capacity) return true;
  const int64_t output_step = kept_.stride[0][0];
  const int64_t position_step = reduced_.stride[0][0];
  const bool rows_are_runs = (across_ ? output_step : position_step) == 1;
  const bool columns_are_adjacent_runs = across_ && position_step == 1 && output_step == reduced_.size[0];
  return rows_are_runs || columns_are_adjacent_runs;
}

void ReductionPlan::run(const Results& results) const {
  const int64_t cost_of_term = element_size(reducer_.input) + (computed_ != nullptr ? computed_->cost() : 0);
  const int64_t cost = group_ * std::clamp<int64_t>(reduced_.count, 1, chunk_) * cost_of_term;
  parallel_for(chunks() * groups_, cost, [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) run_task(task / groups_, task % groups_, results);
  });
}

void ReductionPlan::run_task(int64_t chunk, int64_t group, const Results& results) const {
  const int64_t first = group % groups_per_run_ * group_;
  const int64_t outputs = std::min(group_, kept_.size[0] - first);
  int64_t offset[2];
  kept_.offsets(group / groups_per_run_ * kept_.size[0] + first, offset);

  alignas(64) double totals[largest_group];  // or as many of any other real dtype
  alignas(64) int64_t positions[largest_group];
  reducer_.start({totals, positions}, outputs);
  const int64_t end = std::min(reduced_.count, (chunk + 1) * chunk_);
  for (int64_t at = chunk * chunk_; at < end;) at += fold_tile({totals, positions}, offset[0], outputs, at, end);
  if (results.divisor != 1)
    for (int64_t k = 0; k < outputs; ++k) totals[k] /= results.divisor;

  const auto store = [&](const View& to, void* from, DType dtype) {
    const int64_t start = chunk * kept_.count + offset[1];
    move_tile({to.data + start * to.width(), to.dtype, kept_.stride[0][1], 0},
              {static_cast<std::byte*>(from), dtype, 1, 0}, outputs, 1);
  };
  if (results.values != nullptr) store(*results.values, totals, reducer_.total);
  if (results.positions != nullptr) store(*results.positions, positions, int64);
}

// Folds in as many positions from `at` as make one tile, and says how many.
int64_t ReductionPlan::fold_tile(const Totals& totals, int64_t base, int64_t outputs, int64_t at, int64_t end) const {
  int64_t offset[1];
  reduced_.offsets(at, offset);
  int64_t length = std::min(end - at, reduced_.size[0] - at % reduced_.size[0]);
  if (!direct_) length = std::min(length, tile_capacity / outputs);

  // Across, the rows join their totals one by one, so cutting a tile short changes no bit.
  if (computed_ != nullptr && across_) length = std::min(length, task_size / outputs);

  const int64_t first = base + offset[0];
  Tile tile{nullptr, in_.dtype, reduced_.stride[0][0], kept_.stride[0][0]};
  if (across_) std::swap(tile.step, tile.row_step);
  const int64_t width = across_ ? outputs : length;
  const int64_t height = across_ ? length : outputs;
  if (terms_add_ && computed_->add(totals, {first, width, height, tile.row_step})) return length;
  if (computed_ != nullptr) {
    fold_computed(totals, first, tile, width, height, at);
  } else {
    tile.data = in_.data + first * in_.width();
    fold(totals, tile, width, height, at);
  }
  return length;
}

[[gnu::noinline]] void ReductionPlan::fold_computed(const Totals& totals, int64_t first, Tile tile, int64_t width,
                                                    int64_t height, int64_t at) const {
  alignas(64) std::byte terms[task_size * sizeof(double)];
  tile.data = terms;
  if (tile.step == 1 && !tile.is_packed(width, height)) {
    computed_->compute(terms, {first, width, height, tile.row_step});
    tile.row_step = width;
  } else {  // all from its first element to its last
    computed_->compute(terms, {first, (width - 1) * tile.step + (height - 1) * tile.row_step + 1});
  }
  fold(totals, tile, width, height, at);
}

void ReductionPlan::fold(const Totals& totals, Tile tile, int64_t width, int64_t height, int64_t at) const {
  TileBuffer buffer;
  if (!direct_) {
    move_tile(buffer.packed(reducer_.input, width), tile, width, height);
    tile = buffer.packed(reducer_.input, width);
  }
  const Reducer::Fold fold_in = across_ ? reducer_.across : reducer_.along;
  fold_in(totals, tile, width, height, at);
}

}  // namespace inlay::kernels::cpu
