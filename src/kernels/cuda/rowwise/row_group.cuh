// For the fused ops on rows: a group of adjacent threads takes each row, and passes over it a few times.
#pragma once

#include "kernels/cuda/units.cuh"

namespace inlay::kernels::cuda {

// The two ways to pass over a row. In a round, a thread takes `units` runs of `unit` elements.

// The row is loaded once, by vectors, and stays in the group's registers.
template <class T>
struct Resident {
  static constexpr bool is_resident = true;
  static constexpr int unit = per_vector<T>;
  static constexpr int units = sizeof(T) == 2 ? 2 : 4;
};
// A row that is too long for that, or not aligned, is loaded in each pass. All but the first find it in the cache.
struct Streamed {
  static constexpr bool is_resident = false;
  static constexpr int unit = 1;
  static constexpr int units = 8;
};

struct RowShape {
  // Columns are counted in 32 bits. A kernel declines longer rows.
  static bool fits(const View& view) { return view.shape[view.rank - 1] < 1 << 30; }

  template <class Way>
  static RowShape of(const View& view) {
    const int64_t length = view.shape[view.rank - 1];
    const int one_round = ceil_log2(ceil_div(length, Way::unit * Way::units));
    const int whole_sectors = ceil_log2(std::min(length, sector_bytes / view.width()) / Way::unit);
    return {view.axes(0, view.rank - 1).numel(), static_cast<int>(length),
            std::clamp(one_round, whole_sectors, block_shift)};
  }
  int64_t threads() const { return rows << shift; }

  int64_t rows;
  int length;
  int shift;  // a group is 2^shift threads
};

// Calls f(element, way, shape) for rows like those of `view`. `others`, which may be null, are passed over with it.
template <class F>
void with_rows(const View& view, std::initializer_list<const View*> others, F&& f) {
  bool aligned = is_aligned(view.data, vector_bytes);
  for (const View* other : others) aligned = aligned && (other == nullptr || is_aligned(other->data, vector_bytes));
  const int64_t length = view.shape[view.rank - 1];
  with_type_of_kind<reals>(view.dtype, [&]<class T>(T tag) {
    using Way = Resident<T>;
    if (aligned && length % Way::unit == 0 && length <= block_size * Way::unit * Way::units) {
      f(tag, Way{}, RowShape::of<Way>(view));
    } else {
      f(tag, Streamed{}, RowShape::of<Streamed>(view));
    }
  });
}

// The columns that a thread takes in one round.
struct Columns {
  __device__ int of_unit(int k) const { return first + k * step; }
  __device__ bool has_unit(int k) const { return of_unit(k) < length; }

  int first;
  int step;
  int length;
};

// A thread's elements of one row, in one round.
template <class T, class Way>
struct Row {
  __device__ void fetch(const Columns& columns) {
    Pack<T, Way::unit> loaded[Way::units] = {};
#pragma unroll
    for (int k = 0; k < Way::units; ++k)
      if (columns.has_unit(k)) loaded[k] = Pack<T, Way::unit>::load(data + columns.of_unit(k));
#pragma unroll
    for (int k = 0; k < Way::units; ++k)
      for (int i = 0; i < Way::unit; ++i) held[k][i] = convert<Computed<T>>(loaded[k].element[i]);
  }

  const T* data;
  Computed<T> held[Way::units][Way::unit];
};

// A row that may be null, and then is `otherwise` throughout.
template <class T, class Way>
struct OptionalRow : Row<T, Way> {
  __device__ void fetch(const Columns& columns) {
    if (this->data != nullptr) {
      Row<T, Way>::fetch(columns);
      return;
    }
#pragma unroll
    for (int k = 0; k < Way::units; ++k)
      for (int i = 0; i < Way::unit; ++i) this->held[k][i] = otherwise;
  }

  Computed<T> otherwise;
};

// Every thread of a block must make the same calls to sum, max and any. One past the last row sees an empty row.
template <class Way>
class RowGroup {
 public:
  __device__ explicit RowGroup(const RowShape& shape)
      : size_(1 << shape.shift),
        rank_(static_cast<int>(threadIdx.x) & (size_ - 1)),
        active_(thread_index() >> shape.shift < shape.rows),
        row_(active_ ? thread_index() >> shape.shift : 0),
        length_(active_ ? shape.length : 0) {}

  __device__ int64_t row() const { return row_; }
  __device__ bool active() const { return active_; }
  __device__ bool leads() const { return active_ && rank_ == 0; }
  // The start of this group's row in a matrix.
  template <class T>
  __device__ T* of(T* matrix) const {
    return matrix + row_ * length_;
  }

  // Makes a row ready for `each` and `write`.
  template <class AnyRow>
  __device__ AnyRow start(AnyRow row) const {
    if constexpr (Way::is_resident) row.fetch(first_round());
    return row;
  }
  template <class T>
  __device__ Row<T, Way> read(const T* matrix) const {
    return start(Row<T, Way>{of(matrix), {}});
  }
  // One row that all groups share.
  template <class T>
  __device__ OptionalRow<T, Way> read_shared(const T* row, Computed<T> otherwise) const {
    return start(OptionalRow<T, Way>{{row, {}}, otherwise});
  }

  // Calls use(column, an element of each row...) for this thread's columns.
  template <class Use, class... Rows>
  __device__ void each(Use use, Rows&... rows) const {
    const auto use_unit = [&](int column, int k) {
#pragma unroll
      for (int i = 0; i < Way::unit; ++i) use(column + i, rows.held[k][i]...);
    };
    each_unit(use_unit, rows...);
  }
  // Sets those columns of `matrix` to compute(column, an element of each row...).
  template <class T, class Compute, class... Rows>
  __device__ void write(T* matrix, Compute compute, Rows&... rows) const {
    T* out = of(matrix);
    const auto write_unit = [&](int column, int k) {
      Pack<T, Way::unit> results;
#pragma unroll
      for (int i = 0; i < Way::unit; ++i) results.element[i] = convert<T>(compute(column + i, rows.held[k][i]...));
      results.store(reinterpret_cast<std::byte*>(out + column));
    };
    each_unit(write_unit, rows...);
  }

  template <class T>
  __device__ T sum(T value) const {
    return across_group<op::Add>(value, size_);
  }
  // The largest element of a row that is not NaN, or -infinity.
  template <class AnyRow, class T = std::remove_all_extents_t<decltype(AnyRow::held)>>
  __device__ T max(AnyRow& row) const {
    T largest = -INFINITY;
    each([&](int, T x) { largest = Larger::apply(largest, x); }, row);
    return across_group<Larger>(largest, size_);
  }
  __device__ bool any(bool value) const { return across_group<op::Or>(value ? 1 : 0, size_) != 0; }

 private:
  struct Larger {
    template <class T>
    __device__ static T apply(T a, T b) {
      return std::fmax(a, b);
    }
  };

  __device__ Columns first_round() const { return {rank_ * Way::unit, size_ * Way::unit, length_}; }

  template <class Use, class... Rows>
  __device__ void each_unit(Use use, Rows&... rows) const {
    const auto run_round = [&](const Columns& columns) {
#pragma unroll
      for (int k = 0; k < Way::units; ++k)
        if (columns.has_unit(k)) use(columns.of_unit(k), k);
    };
    if constexpr (Way::is_resident) {
      run_round(first_round());
    } else {
#pragma unroll 1
      for (Columns columns = first_round(); columns.has_unit(0); columns.first = columns.of_unit(Way::units)) {
        (rows.fetch(columns), ...);
        run_round(columns);
      }
    }
  }

  int size_;
  int rank_;
  bool active_;
  int64_t row_;
  int length_;
};

}  // namespace inlay::kernels::cuda
