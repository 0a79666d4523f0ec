// The arguments of the kernels on rows, as their inner loops take them. Pointers are to float or to double.
#pragma once

#include <cstdint>

#include "kernels/cpu/parallel.h"
#include "kernels/loop.h"
#include "kernels/rowwise.h"

namespace inlay::kernels::cpu {

struct Rows {
  explicit Rows(const View& view)
      : count(view.axes(0, std::max(view.rank - 1, 0)).numel()),
        length(view.rank == 0 ? 1 : view.shape[view.rank - 1]),
        doubles(view.dtype == float64) {}

  template <class T>
  T* row(std::byte* data, int64_t index) const {
    return reinterpret_cast<T*>(data) + index * length;
  }

  int64_t count;
  int64_t length;
  bool doubles;
};

template <class Job>
using RowFunction = void (*)(const Job& job, int64_t row);

// Calls run(job, row) on each of the job's rows. `cost` is that of one element, as parallel_for counts it.
template <class Job>
void for_rows(const Job& job, int64_t cost, RowFunction<Job> run, int64_t align = 1) {
  const auto run_range = [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) run(job, row);
  };
  parallel_for(job.rows.count, (job.rows.length + 16) * cost, run_range, align);
}

struct SoftmaxJob {
  Rows rows;
  Softmax kind;
  std::byte* out;
  std::byte* in;
  const uint8_t* mask = nullptr;
  int64_t mask_step = 0;
  Loop<2> mask_rows{};  // the second operand is the mask
};

struct SoftmaxGradJob {
  Rows rows;
  Softmax kind;
  std::byte* out;
  std::byte* grad;
  std::byte* result;
};

struct CrossEntropyJob {
  Rows rows;
  std::byte* losses;
  std::byte* stats;
  std::byte* logits;
  const int64_t* targets;
  int64_t ignored;
};

struct CrossEntropyGradJob {
  Rows rows;
  std::byte* out;
  std::byte* grad;
  std::byte* stats;
  std::byte* logits;
  int64_t grad_step;
  const int64_t* targets;
  int64_t ignored;
};

struct LayerNormJob {
  Rows rows;
  std::byte* out;
  std::byte* stats;
  std::byte* in;
  std::byte* weight;
  std::byte* bias;
  double eps;
  bool bypasses_cache;  // only if each row of `out` is whole cache lines
};

// One channel of a batch: rows of so many pixels, from `first` to before `end`.
struct Channel {
  int64_t first;
  int64_t step;
  int64_t end;
  int64_t pixels;
  double count;   // of all its elements
  double* stats;  // its mean and variance
  double eps;
};

struct LayerNormGradJob {
  static constexpr int64_t chunk = 64;  // the rows that add to one row of partial sums

  Rows rows;
  std::byte* in_grad;
  std::byte* weight_sums;
  std::byte* bias_sums;
  std::byte* grad;
  std::byte* in;
  std::byte* stats;
  std::byte* weight;
};

}  // namespace inlay::kernels::cpu
