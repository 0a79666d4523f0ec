// Sorts all rows at once, by CUB's radix sort. The number of its row goes above each key, or else is sorted by next.
#include "kernels/cuda/indexed/sort.h"

#include "kernels/cuda/order/kernels.h"
#include "kernels/cuda/walk.cuh"

namespace inlay::kernels::cuda {
namespace {

template <class T>
__global__ void make_keys(uint64_t* keys, int64_t* entries, const T* in, int64_t count, int64_t length, bool descending,
                          bool with_rows) {
  const int64_t entry = thread_index();
  if (entry >= count) return;
  const SortKey<T> key = descending ? ~sort_key(in[entry]) : sort_key(in[entry]);
  keys[entry] = with_rows ? static_cast<uint64_t>(entry / length) << 32 | key : key;
  entries[entry] = entry;
}

__global__ void make_row_keys(uint64_t* keys, const int64_t* entries, int64_t count, int64_t length) {
  if (thread_index() < count) keys[thread_index()] = entries[thread_index()] / length;
}

struct Window {
  int64_t length;
  int64_t first;
  int64_t width;
  int64_t count;  // in all rows
};

template <class T>
__global__ void write_window(T* values, int64_t* indices, const T* in, const int64_t* entries, Window window) {
  const int64_t at = thread_index();
  if (at >= window.count) return;
  const int64_t row_start = at / window.width * window.length;
  const int64_t entry = entries[row_start + window.first + at % window.width];
  values[at] = in[entry];
  indices[at] = entry - row_start;
}

}  // namespace

void CudaOrder::sort(const View& values, int64_t* indices, const View& in, int64_t first, bool descending) {
  const int64_t count = in.numel();
  const int64_t length = in.shape[1];
  const int key_bits = 8 * static_cast<int>(in.width());
  const int row_bits = ceil_log2(in.shape[0]);
  const bool is_one_sort = key_bits + row_bits <= 64;
  const Scratch<uint64_t> keys(gpu_, count);
  const Scratch<uint64_t> sorted_keys(gpu_, count);
  const Scratch<int64_t> entries(gpu_, count);
  const Scratch<int64_t> sorted_entries(gpu_, count);

  with_sorted_type(in.dtype, [&]<class T>(T) {
    launch(gpu_, make_keys<T>, count, keys.data(), entries.data(), in.as<const T>(), count, length, descending,
           is_one_sort);
    sort_pairs(gpu_, sorted_keys.data(), sorted_entries.data(), keys.data(), entries.data(), count,
               is_one_sort ? key_bits + row_bits : key_bits);
    const int64_t* in_order = sorted_entries.data();
    if (!is_one_sort) {
      launch(gpu_, make_row_keys, count, keys.data(), in_order, count, length);
      sort_pairs(gpu_, sorted_keys.data(), entries.data(), keys.data(), in_order, count, row_bits);
      in_order = entries.data();
    }
    const Window window = {length, first, values.shape[1], values.numel()};
    launch(gpu_, write_window<T>, window.count, values.as<T>(), indices, in.as<const T>(), in_order, window);
  });
}

}  // namespace inlay::kernels::cuda
