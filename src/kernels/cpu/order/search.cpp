// Binary searches with no branch, several at a time, so that their waits for memory overlap.
#include "kernels/cpu/order/kernels.h"
#include "kernels/cpu/parallel.h"

namespace inlay::kernels::cpu {
namespace {

constexpr int64_t abreast = 16;

// A NaN in `sorted` comes before no number, as it should. A NaN among the values is seen to afterwards.
template <bool Right, class T>
void search_some(int64_t* out, const T* sorted, int64_t length, const T* values, int64_t count) {
  const auto comes_before = [](T element, T value) { return Right ? element <= value : element < value; };
  int64_t low[abreast] = {};
  for (int64_t left = length; left > 1; left -= left / 2) {
    const int64_t half = left / 2;
    for (int64_t k = 0; k < count; ++k) low[k] += half & -int64_t{comes_before(sorted[low[k] + half - 1], values[k])};
  }
  for (int64_t k = 0; k < count; ++k) out[k] = low[k] + (comes_before(sorted[low[k]], values[k]) ? 1 : 0);

  if constexpr (std::is_floating_point_v<T>) {
    const auto is_number = [](T x) { return !std::isnan(x); };
    for (int64_t k = 0; k < count; ++k) {
      if (std::isnan(values[k]))
        out[k] = Right ? length : std::partition_point(sorted, sorted + length, is_number) - sorted;
    }
  }
}

}  // namespace

void CpuOrder::search(int64_t* out, const View& sorted, const View& values, bool right) {
  const int64_t length = sorted.shape[1];
  const int64_t per_row = values.shape[1];
  with_sorted_type(sorted.dtype, [&]<class T>(T) {
    const auto search = right ? search_some<true, T> : search_some<false, T>;
    parallel_for(values.numel(), 64, [&](int64_t begin, int64_t end) {
      while (begin < end) {
        const int64_t row = begin / per_row;
        const int64_t count = std::min({abreast, end - begin, (row + 1) * per_row - begin});
        search(out + begin, sorted.as<T>() + row * length, length, values.as<T>() + begin, count);
        begin += count;
      }
    });
  });
}

}  // namespace inlay::kernels::cpu
