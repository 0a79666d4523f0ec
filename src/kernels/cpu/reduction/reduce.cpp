// Sums, products and extremes.
#include "kernels/cpu/reduction/reduce.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <span>

#include "kernels/cpu/complex_part.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/reduction/kernels.h"
#include "kernels/cpu/scratch_array.h"

namespace inlay::kernels::cpu {
namespace {

// The result of one run of consecutive elements, which are of the dtype that the reducer takes.
struct RunTotal {
  RunTotal(const Reducer& reducer, std::byte* run, int64_t count) {
    reducer.start({&value, nullptr}, 1);
    reducer.along({&value, nullptr}, {run, reducer.input, 1, 0}, count, 1, 0);
  }

  double value = 0;  // or any other real dtype
};

// One short run to one value needs no plan.
bool reduce_flat(const Reducer& reducer, const View& out, const View& in, double divisor) {
  const int64_t count = flat_count(in);
  const bool is_short_run = count >= 0 && count <= task_size;
  if (out.numel() != 1 || !is_short_run || in.dtype != reducer.input || reducer.gives_position) return false;
  RunTotal total(reducer, in.data, count);
  if (divisor != 1) total.value /= divisor;
  move_tile({out.data, out.dtype, 1, 0}, {reinterpret_cast<std::byte*>(&total.value), reducer.total, 1, 0}, 1, 1);
  return true;
}

void reduce_in_chunks(const ReductionPlan& plan, const Reducer& reducer, const Reducer& joiner, const View& out,
                      double divisor);

// `joiner` reduces the totals that `reducer` leaves, where there are several chunks.
bool reduce(const Reducer& reducer, const Reducer& joiner, const View& out, const Terms& in, double divisor) {
  if (in.computed == nullptr && reduce_flat(reducer, out, in.view, divisor)) return true;
  const ReductionPlan plan(reducer, out, in);
  if (!plan.can_run()) return false;
  if (plan.chunks() > 1) {
    reduce_in_chunks(plan, reducer, joiner, out, divisor);
  } else if (reducer.gives_position) {
    plan.run({.positions = &out});
  } else {
    plan.run({.values = &out, .divisor = divisor});
  }
  return true;
}

void reduce_in_chunks(const ReductionPlan& plan, const Reducer& reducer, const Reducer& joiner, const View& out,
                      double divisor) {
  const int64_t outputs = out.numel();
  const int64_t shape[] = {plan.chunks(), outputs};
  const int64_t joined_shape[] = {1, outputs};
  const int64_t strides[] = {outputs, 1};
  const Scratch<std::byte> totals(backend(), plan.chunks() * outputs * element_size(reducer.total));
  const Scratch<int64_t> places(backend(), reducer.gives_position ? plan.chunks() * outputs : 0);
  const View values{totals.data(), reducer.total, 2, shape, strides};
  const View positions{reinterpret_cast<std::byte*>(places.data()), int64, 2, shape, strides};
  plan.run({.values = &values, .positions = reducer.gives_position ? &positions : nullptr});
  reduce(joiner, joiner, {out.data, out.dtype, 2, joined_shape, strides}, {values}, divisor);
  if (!reducer.gives_position) return;
  // `out` holds the winning chunks. One in which nothing beat the starting value wins only if it is the first.
  auto* winners = out.as<int64_t>();
  for (int64_t k = 0; k < outputs; ++k) winners[k] = places[winners[k] * outputs + k];
}

// A float64 sum has nothing wider to add up in, so it may overflow on the way to a result that fits.
void redo_overflowed_sums(const View& out, const Terms& in, double divisor) {
  const std::span sums(out.as<double>(), out.numel());
  if (std::ranges::all_of(sums, [](double sum) { return std::isfinite(sum); })) return;
  const ScratchArray shrunk(out, float64);
  reduce(shrunk_sum_reducer(), sum_reducer(float64), shrunk.view(), in, divisor);
  for (size_t k = 0; k < sums.size(); ++k)
    if (!std::isfinite(sums[k])) sums[k] = shrunk.view().as<double>()[k] / shrink_factor;
}

// The real and imaginary parts are summed apart.
void sum_complex(const View& out, const View& in, double divisor) {
  const ScratchArray part_sums(out, float64);
  const ScratchArray sums(out, complex128);
  for (const int part : {0, 1}) {
    sum_real(part_sums.view(), {ComplexPart(in, part).view()}, divisor);
    backend().movement().copy(ComplexPart(sums.view(), part).view(), part_sums.view());
  }
  backend().movement().copy(out, sums.view());
}

// any() and all() of a long row-major mask stop at the first element that decides them.
bool search_mask(Extreme extreme, const View& out, const Terms& terms) {
  const View& in = terms.view;
  const int64_t count = flat_count(in);
  if (out.numel() != 1 || in.dtype != bool_ || count <= task_size || gives_position(extreme)) return false;
  const Reducer reducer = extreme_reducer(extreme, bool_);
  const bool decisive = seeks_largest(extreme);
  std::atomic<bool> found = false;
  const auto search = [&](int64_t begin, int64_t end) {
    std::byte room[task_size];
    for (int64_t at = begin; at < end && !found.load(std::memory_order_relaxed); at += task_size) {
      const int64_t length = std::min(task_size, end - at);
      if (terms.computed != nullptr) terms.computed->compute(room, {at, length});
      const RunTotal total(reducer, terms.computed != nullptr ? room : in.data + at, length);
      if ((std::bit_cast<uint64_t>(total.value) != 0) == decisive) found = true;
    }
  };
  search(0, task_size);  // before any thread is woken
  const int64_t cost = terms.computed != nullptr ? terms.computed->cost() : 1;
  if (!found)
    parallel_for(count - task_size, cost, [&](int64_t at, int64_t end) { search(task_size + at, task_size + end); });
  store_as(out.data, out.dtype, found == decisive);
  return true;
}

}  // namespace

bool sum_real(const View& out, const Terms& in, double divisor) {
  const Reducer reducer = sum_reducer(in.view.dtype);
  const Reducer joiner = reducer.total == reducer.input ? reducer : sum_reducer(reducer.total);
  if (!reduce(reducer, joiner, out, in, divisor)) return false;
  if (in.view.dtype == float64 && out.dtype == float64) redo_overflowed_sums(out, in, divisor);
  return true;
}

bool sum_squares_of_floats(const View& out, const Terms& in, double divisor) {
  return reduce(squares_reducer(), sum_reducer(float64), out, in, divisor);
}

bool find_real_extreme(Extreme extreme, const View& out, const Terms& in) {
  if (search_mask(extreme, out, in)) return true;
  const Reducer reducer = extreme_reducer(extreme, in.view.dtype);
  return reduce(reducer, extreme_reducer(extreme, reducer.total), out, in, 1);
}

void multiply_floats(const View& out, const View& in) {
  reduce(product_reducer(in.dtype), product_reducer(float64), out, {in}, 1);
}

void CpuReduction::sum(const View& out, const View& in, double divisor) {
  if (out.numel() == 0) return;
  if (is_complex(in.dtype)) {
    sum_complex(out, in, divisor);
  } else {
    sum_real(out, {in}, divisor);
  }
}

void CpuReduction::find_extreme(Extreme extreme, const View& out, const View& in) {
  if (out.numel() > 0) find_real_extreme(extreme, out, {in});
}

}  // namespace inlay::kernels::cpu
