// For the fused ops on rows: a team of adjacent threads takes each row, and passes over it a few times. All but the
// first pass find it in the cache.
#pragma once

#include "kernels/cuda/walk.cuh"

namespace inlay::kernels::cuda {

struct RowShape {
  explicit RowShape(const View& view)
      : rows(view.rank == 0 ? 1 : view.axes(0, view.rank - 1).numel()),
        length(view.rank == 0 ? 1 : view.shape[view.rank - 1]),
        shift(length > 512 ? block_shift : std::min(ceil_log2(ceil_div(length, 2)), 5)) {}
  int64_t threads() const { return rows << shift; }

  int64_t rows, length;
  int shift;  // a team is 2^shift threads
};

// Every thread of a block must make the same calls to sum, max and any. One past the last row sees an empty row.
class RowTeam {
 public:
  __device__ explicit RowTeam(const RowShape& shape)
      : size_(1 << shape.shift),
        rank_(static_cast<int>(threadIdx.x) & (size_ - 1)),
        active_(thread_index() >> shape.shift < shape.rows),
        row_(active_ ? thread_index() >> shape.shift : 0),
        length_(active_ ? shape.length : 0) {}

  __device__ int64_t row() const { return row_; }
  __device__ bool active() const { return active_; }
  __device__ bool leads() const { return active_ && rank_ == 0; }
  template <class T>
  __device__ T* of(T* matrix) const {
    return matrix + row_ * length_;
  }

  // Calls use(i, load(i)) for this thread's columns, with several loads under way.
  template <class Load, class Use>
  __device__ void each(Load load, Use use) const {
    constexpr int batch = 4;
#pragma unroll 1
    for (int64_t first = rank_; first < length_; first += batch * size_) {
      decltype(load(first)) loaded[batch] = {};
#pragma unroll
      for (int k = 0; k < batch; ++k)
        if (first + k * size_ < length_) loaded[k] = load(first + k * size_);
#pragma unroll
      for (int k = 0; k < batch; ++k)
        if (first + k * size_ < length_) use(first + k * size_, loaded[k]);
    }
  }

  template <class T>
  __device__ T sum(T value) const {
    return across_team<op::Add>(value, size_);
  }
  template <class T>
  __device__ T max(T value) const {
    return across_team<op::Maximum>(value, size_);
  }
  __device__ bool any(bool value) const { return across_team<op::Or>(value ? 1 : 0, size_) != 0; }

 private:
  int size_, rank_;
  bool active_;
  int64_t row_, length_;
};

template <class T>
__device__ Computed<T> read(const T* from, int64_t i) {
  return convert<Computed<T>>(from[i]);
}

template <class T>
T* data_or_null(const View* view) {
  return view != nullptr ? view->as<T>() : nullptr;
}

// An incoming gradient, and the forward value that goes with it.
template <class C>
struct GradAndValue {
  C grad, value;
};

}  // namespace inlay::kernels::cuda
