// A binary search for each thread.
#include "kernels/cuda/launch.cuh"
#include "kernels/cuda/order/kernels.h"

namespace inlay::kernels::cuda {
namespace {

template <class T>
__global__ void search_rows(int64_t* out, const T* sorted, int64_t length, const T* values, int64_t per_row,
                            int64_t count, bool right) {
  const int64_t at = thread_index();
  if (at >= count) return;
  const T* row = sorted + at / per_row * length;
  const SortKey<T> wanted = sort_key(values[at]);
  int64_t low = 0;
  int64_t high = length;
  while (low < high) {
    const int64_t middle = (low + high) / 2;
    const SortKey<T> key = sort_key(row[middle]);
    if (right ? key <= wanted : key < wanted) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  out[at] = low;
}

}  // namespace

void CudaOrder::search(int64_t* out, const View& sorted, const View& values, bool right) {
  with_sorted_type(sorted.dtype, [&]<class T>(T) {
    launch(gpu_, search_rows<T>, values.numel(), out, sorted.as<const T>(), sorted.shape[1], values.as<const T>(),
           values.shape[1], values.numel(), right);
  });
}

}  // namespace inlay::kernels::cuda
