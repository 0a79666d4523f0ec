// Reductions. The outputs are cut into groups and the reduced positions into chunks, both by shape alone, and a task
// is one chunk of one group. If there are several chunks, their results are reduced in turn.
#include "kernels/cpu/reduce.h"

#include <atomic>

#include "kernels/cpu/backend.h"
#include "kernels/cpu/parallel.h"

namespace inlay::kernels::cpu {
namespace {

constexpr int64_t largest_group = 1024;  // outputs
constexpr int64_t task_size = 16384;     // elements, at least

bool locates(Reduction reduction) { return reduction == Reduction::argmax || reduction == Reduction::argmin; }

class Plan {
 public:
  Plan(Reduction reduction, const View& out, const View& in) : reducer(find_reducer(reduction, in.dtype)), in_(in) {
    int64_t reduced_shape[max_rank];
    for (int axis = 0; axis < in.rank; ++axis) reduced_shape[axis] = out.shape[axis] == 1 ? in.shape[axis] : 1;
    const View kept{in.data, in.dtype, in.rank, out.shape, in.strides};
    const View reduced{in.data, in.dtype, in.rank, reduced_shape, in.strides};
    kept_ = plan_loop<2>({&kept, &out}, Order::memory);
    reduced_ = plan_loop<1>({&reduced}, locates(reduction) ? Order::logical : Order::memory);

    const int64_t outputs = kept_.size[0], run = reduced_.size[0];
    const int64_t output_step = kept_.stride[0][0], step = reduced_.stride[0][0];
    across_ = run < short_row ? outputs > run : outputs >= short_row / 2 && std::abs(output_step) < std::abs(step);
    direct_ = in.dtype == reducer.input && (across_ ? output_step : step) == 1;
    if (across_) {
      group_ = std::min(outputs, direct_ ? largest_group : largest_group / 4);
      chunk_ = std::max<int64_t>(256, task_size / group_);
    } else {
      chunk_ = task_size;
      group_ = std::clamp<int64_t>(tile_capacity / std::max<int64_t>(run, 1), 1, std::min(outputs, largest_group));
    }
    groups_per_run_ = ceil_div(outputs, group_);
    groups_ = groups_per_run_ * (kept_.count / outputs);
  }

  int64_t chunks() const { return std::max<int64_t>(1, ceil_div(reduced_.count, chunk_)); }

  // Stores chunk c's results c * outputs elements into `values` and `positions`, either of which may be absent.
  void run(const View* values, const View* positions) const {
    const int64_t cost = group_ * std::clamp<int64_t>(reduced_.count, 1, chunk_) * element_size(reducer.input);
    parallel_for(chunks() * groups_, cost, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) run_task(task / groups_, task % groups_, values, positions);
    });
  }

  const Reducer reducer;

 private:
  void run_task(int64_t chunk, int64_t group, const View* values, const View* positions) const {
    const int64_t first = group % groups_per_run_ * group_, count = std::min(group_, kept_.size[0] - first);
    int64_t offset[2];
    kept_.offsets(group / groups_per_run_ * kept_.size[0] + first, offset);

    alignas(64) std::byte totals[largest_group * sizeof(int64_t)];
    alignas(64) int64_t places[largest_group];
    reducer.start({totals, places}, count);
    const int64_t end = std::min(reduced_.count, (chunk + 1) * chunk_);
    for (int64_t at = chunk * chunk_; at < end;) at += fold({totals, places}, offset[0], count, at, end);

    const auto store = [&](const View& to, const Tile& from) {
      const int64_t start = chunk * kept_.count + offset[1];
      move_tile({to.data + start * to.width(), to.dtype, kept_.stride[0][1], 0}, from, count, 1);
    };
    if (values != nullptr) store(*values, {totals, reducer.total, 1, 0});
    if (positions != nullptr) store(*positions, {reinterpret_cast<std::byte*>(places), int64, 1, 0});
  }

  // Folds in as many positions from `at` as make one tile, and says how many.
  int64_t fold(const Totals& totals, int64_t base, int64_t count, int64_t at, int64_t end) const {
    int64_t offset[1];
    reduced_.offsets(at, offset);
    int64_t length = std::min(end - at, reduced_.size[0] - at % reduced_.size[0]);
    if (!direct_) length = std::min(length, tile_capacity / count);
    Tile tile{in_.data + (base + offset[0]) * in_.width(), in_.dtype, reduced_.stride[0][0], kept_.stride[0][0]};
    if (across_) std::swap(tile.step, tile.row_step);
    const int64_t width = across_ ? count : length, height = across_ ? length : count;
    TileBuffer buffer;
    if (!direct_) {
      move_tile(buffer.packed(reducer.input, width), tile, width, height);
      tile = buffer.packed(reducer.input, width);
    }
    (across_ ? reducer.across : reducer.along)(totals, tile, width, height, at);
    return length;
  }

  View in_;
  Loop<2> kept_;  // the operands are in, then out
  Loop<1> reduced_;
  bool across_, direct_;
  int64_t group_, chunk_, groups_per_run_, groups_;
};

// The real and imaginary parts are summed apart, as views of their own.
void sum_complex(CpuBackend& backend, const View& out, const View& in) {
  const int64_t outputs = out.numel(), one = 1, two = 2;
  const Scratch<double> parts(backend, 2 * outputs);
  const Scratch<Complex<double>> sums(backend, outputs);
  int64_t strides[max_rank];
  for (int axis = 0; axis < in.rank; ++axis) strides[axis] = 2 * in.strides[axis];
  for (const int64_t k : {0, 1}) {
    const View part{in.data + k * in.width() / 2, in.dtype == complex64 ? float32 : float64, in.rank, in.shape,
                    strides};
    auto* totals = reinterpret_cast<std::byte*>(parts.data() + k * outputs);
    backend.reduce(Reduction::sum, {totals, float64, out.rank, out.shape, out.strides}, part);
    backend.copy({reinterpret_cast<std::byte*>(sums.data()) + k * sizeof(double), float64, 1, &outputs, &two},
                 {totals, float64, 1, &outputs, &one});
  }
  backend.copy(out, {reinterpret_cast<std::byte*>(sums.data()), complex128, out.rank, out.shape, out.strides});
}

// One short run to one value needs no plan.
bool reduce_flat(Reduction reduction, const View& out, const View& in) {
  const int64_t count = flat_count(in);
  const Reducer reducer = find_reducer(reduction, in.dtype);
  if (count < 0 || count > task_size || in.dtype != reducer.input || locates(reduction)) return false;
  alignas(int64_t) std::byte total[sizeof(int64_t)];
  reducer.start({total, nullptr}, 1);
  reducer.along({total, nullptr}, {in.data, in.dtype, 1, 0}, count, 1, 0);
  move_tile({out.data, out.dtype, 1, 0}, {total, reducer.total, 1, 0}, 1, 1);
  return true;
}

// any() and all() of a long row-major mask stop at the first element that decides them.
bool reduce_bools(Reduction reduction, const View& out, const View& in) {
  const int64_t count = flat_count(in);
  if (in.dtype != bool_ || count <= task_size || (reduction != Reduction::max && reduction != Reduction::min))
    return false;
  const Reducer reducer = find_reducer(reduction, bool_);
  const bool decisive = reduction == Reduction::max;
  std::atomic<bool> found = false;
  const auto search = [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end && !found.load(std::memory_order_relaxed); at += task_size) {
      alignas(int64_t) std::byte extreme[sizeof(int64_t)];
      reducer.start({extreme, nullptr}, 1);
      reducer.along({extreme, nullptr}, {in.data + at, bool_, 1, 0}, std::min(task_size, end - at), 1, 0);
      if (load_as<bool>(extreme, reducer.total) == decisive) found = true;
    }
  };
  search(0, task_size);  // before any thread is woken
  if (!found)
    parallel_for(count - task_size, 1, [&](int64_t at, int64_t end) { search(task_size + at, task_size + end); });
  store_as(out.data, out.dtype, found == decisive);
  return true;
}

}  // namespace

void CpuBackend::reduce(Reduction reduction, const View& out, const View& in) {
  const int64_t outputs = out.numel();
  if (outputs == 0) return;
  if (is_complex(in.dtype)) return sum_complex(*this, out, in);
  if (outputs == 1 && (reduce_flat(reduction, out, in) || reduce_bools(reduction, out, in))) return;
  const bool wants_positions = locates(reduction);
  const Plan plan(reduction, out, in);
  const int64_t chunks = plan.chunks();
  if (chunks == 1) return wants_positions ? plan.run(nullptr, &out) : plan.run(&out, nullptr);

  const Scratch<std::byte> totals(*this, chunks * outputs * element_size(plan.reducer.total));
  const Scratch<int64_t> places(*this, wants_positions ? chunks * outputs : 0);
  const int64_t shape[] = {chunks, outputs}, out_shape[] = {1, outputs}, strides[] = {outputs, 1};
  const View values{totals.data(), plan.reducer.total, 2, shape, strides};
  const View positions{reinterpret_cast<std::byte*>(places.data()), int64, 2, shape, strides};
  plan.run(&values, wants_positions ? &positions : nullptr);
  reduce(reduction, {out.data, out.dtype, 2, out_shape, strides}, values);
  if (!wants_positions) return;
  // `out` holds the winning chunks. One in which nothing beat the starting value wins only if it is the first.
  for (int64_t k = 0; k < outputs; ++k) out.as<int64_t>()[k] = places[out.as<int64_t>()[k] * outputs + k];
}

}  // namespace inlay::kernels::cpu
