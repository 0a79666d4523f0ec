// Adds entries to the cells that they pick, in an order that is the same on every run. A product or an extreme is
// found in just the same way.
//
// The entries are sorted by position, and the thread at the start of each run of equal positions adds the run up. So
// that a long run is no slower, its middle is summed beforehand in a tree. Level 0 is the sorted entries. Item i of
// the next level stands for items 32i to 32i + 31 of this one, and holds the sum of those at its start that continue a
// run. A run's thread adds items up to a multiple of 32, then moves up a level.
#include "kernels/cuda/indexed/kernels.h"
#include "kernels/cuda/indexed/rows.cuh"
#include "kernels/cuda/indexed/sort.h"

namespace inlay::kernels::cuda {
namespace {

constexpr int fan_shift = 5;
constexpr int fan = 1 << fan_shift;
constexpr int most_levels = 13;

template <class T, int V>
struct Tree {
  using Sum = Pack<Computed<T>, V>;
  static constexpr int units = V > 1 ? 2 : 1;

  INLAY_HD int64_t items(int level) const { return ((count - 1) >> fan_shift * level) + 1; }
  __device__ int64_t position(int level, int64_t item) const { return sorted[item << fan_shift * level]; }

  // The end of the items from `first` that have its position, up to the next multiple of 32.
  __device__ int64_t run_end(int level, int64_t first) const {
    const int64_t wanted = position(level, first);
    const int64_t limit = (first | (fan - 1)) + 1;
    int64_t low = first + 1;
    int64_t high = limit < items(level) ? limit : items(level);
    if (low == high || position(level, low) != wanted) return low;
    while (low < high) {
      const int64_t middle = (low + high) / 2;
      if (position(level, middle) == wanted) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  // Adds the items from `first` to run_end, which it returns.
  __device__ int64_t add_run(Sum (&sums)[units], const Rows& rows, const Rows::Share& share, int level,
                             int64_t first) const {
    const int64_t end = run_end(level, first);
    const Cursor<2>& cursor = share.cursor;
#pragma unroll 2
    for (int64_t item = first; item < end; ++item) {
      const int64_t offset = level == 0 ? rows.list.offset(entries[item]) : rows.row_major(share, item, items(level));
      for (int k = 0; k < units; ++k) {
        if (k >= cursor.units) continue;
        if (level > 0) {
          add(sums[k], partial[level][offset + (k << rows.lines.shift)]);
        } else {
          std::byte* entry = cursor.unit(Rows::compact, k) + offset;
          add(sums[k], V > 1 && cursor.repeats(Rows::compact) ? Pack<T, V>::repeat(load_element<T>(entry))
                                                              : Pack<T, V>::load(entry));
        }
      }
    }
    return end;
  }

  __device__ Computed<T> combined(Computed<T> a, Computed<T> b) const {
    if (combine == Combine::multiply) return op::Mul::apply(a, b);
    if constexpr (!is_complex_v<T>) {
      if (combine == Combine::maximum) return op::Maximum::apply(a, b);
      if (combine == Combine::minimum) return op::Minimum::apply(a, b);
    }
    return op::Add::apply(a, b);
  }

  template <class U>
  __device__ void add(Sum& sum, const Pack<U, V>& more) const {
    for (int i = 0; i < V; ++i) sum.element[i] = combined(sum.element[i], convert<Computed<T>>(more.element[i]));
  }

  // What changes nothing when it is combined.
  __device__ Computed<T> identity() const {
    if constexpr (!is_complex_v<T>) {
      using Limits = std::numeric_limits<Computed<T>>;
      if (combine == Combine::minimum) return Limits::has_infinity ? Limits::infinity() : Limits::max();
      if (combine == Combine::maximum)
        return Limits::has_infinity ? op::Neg::apply(Limits::infinity()) : Limits::lowest();
    }
    return convert<Computed<T>>(combine == Combine::multiply ? 1 : 0);
  }

  const int64_t* sorted;
  const int64_t* entries;
  int64_t count;
  Combine combine;
  Sum* partial[most_levels];  // for each level above 0, row-major [outer, items, inner]
};

template <class T, int V>
__global__ void sum_level(const __grid_constant__ Rows rows, const __grid_constant__ Tree<T, V> tree, int level) {
  const Rows::Share share = rows.share();
  if (share.cursor.units == 0 || share.pick == 0) return;
  const int64_t start = share.pick << fan_shift * level;
  if (tree.sorted[start] < 0 || tree.sorted[start] != tree.sorted[start - 1]) return;
  typename Tree<T, V>::Sum sums[Tree<T, V>::units];
  for (auto& sum : sums) sum = Tree<T, V>::Sum::repeat(tree.identity());
  tree.add_run(sums, rows, share, level - 1, share.pick * fan);
  const int64_t offset = rows.row_major(share, share.pick, tree.items(level));
  for (int k = 0; k < Tree<T, V>::units; ++k)
    if (k < share.cursor.units) tree.partial[level][offset + (k << rows.lines.shift)] = sums[k];
}

template <class T, int V>
__global__ void add_runs(const __grid_constant__ Rows rows, const __grid_constant__ Tree<T, V> tree) {
  const Rows::Share share = rows.share();
  const Cursor<2>& cursor = share.cursor;
  if (cursor.units == 0) return;
  const int64_t position = tree.sorted[share.pick];
  if (position < 0 || (share.pick > 0 && tree.sorted[share.pick - 1] == position)) return;

  const int64_t cell = rows.cells.offset(position);
  typename Tree<T, V>::Sum sums[Tree<T, V>::units] = {};
  for (int k = 0; k < Tree<T, V>::units; ++k) {
    if (k >= cursor.units) continue;
    const auto old = Pack<T, V>::load(cursor.unit(Rows::dense, k) + cell);
    for (int i = 0; i < V; ++i) sums[k].element[i] = convert<Computed<T>>(old.element[i]);
  }
  int64_t item = share.pick;
#pragma unroll 1
  for (int level = 0;; ++level, item /= fan) {
    item = tree.add_run(sums, rows, share, level, item);
    if (item == tree.items(level) || tree.position(level, item) != position) break;
  }
  for (int k = 0; k < Tree<T, V>::units; ++k) {
    Pack<T, V> result;
    for (int i = 0; i < V; ++i) result.element[i] = convert<T>(sums[k].element[i]);
    if (k < cursor.units) result.store(cursor.unit(Rows::dense, k) + cell);
  }
}

template <class T, int V>
void add_sorted(Gpu& gpu, const PickPlan& plan, const View& dense, const View& compact, Tree<T, V> tree) {
  const int64_t per_item = plan.outer.count * plan.inner.count / V;
  int levels = 1;
  int64_t items = 0;
  for (; tree.items(levels) > 1; ++levels) items += tree.items(levels);
  const Scratch<typename Tree<T, V>::Sum> partials(gpu, items * per_item);

  const auto rows_of = [&](int level) { return Rows::of(plan, dense, compact, tree.items(level), V, tree.units); };
  for (int level = 1; level < levels; ++level) {
    tree.partial[level] = level == 1 ? partials.data() : tree.partial[level - 1] + tree.items(level - 1) * per_item;
    const Rows rows = rows_of(level);
    launch(gpu, sum_level<T, V>, rows.lines.threads(), rows, tree, level);
  }
  const Rows rows = rows_of(0);
  launch(gpu, add_runs<T, V>, rows.lines.threads(), rows, tree);
}

}  // namespace

void CudaIndexed::put_sums(const View& dense, const View& compact, const PickPlan& plan, const int64_t* positions,
                           Combine combine) {
  const int64_t count = plan.list.count;
  const Scratch<int64_t> sorted(gpu_, count);
  const Scratch<int64_t> entries(gpu_, count);
  sort_positions(gpu_, sorted.data(), entries.data(), positions, count, plan.cells.count);
  with_type_of_kind<all_kinds>(dense.dtype, [&]<class T>(T) {
    constexpr int vector = kind_of_v<T> == reals ? per_vector<T> : 1;
    if (Rows::widest_unit(plan, dense, compact, vector) > 1) {
      add_sorted<T, vector>(gpu_, plan, dense, compact, {sorted.data(), entries.data(), count, combine, {}});
    } else {
      add_sorted<T, 1>(gpu_, plan, dense, compact, {sorted.data(), entries.data(), count, combine, {}});
    }
  });
}

}  // namespace inlay::kernels::cuda
