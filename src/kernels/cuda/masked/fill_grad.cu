// The gradient of a masked fill with one value. See Note [Lines] and Note [Whole sectors].
#include "kernels/cuda/masked/flat_tiles.cuh"
#include "kernels/cuda/masked/kernels.h"
#include "kernels/cuda/reduction/total.cuh"

namespace inlay::kernels::cuda {
namespace {

enum Operand { out, in, mask };

enum class Rest { unwanted, in_place, copied };

// out = mask ? 0 : in. Each block leaves one sum of the masked entries; adding those in a fixed order keeps the total
// reproducible.
template <class T, int V, Rest rest, class Layout>
__global__ void fill_grad(const __grid_constant__ Layout tiles, Computed<T>* block_sums) {
  const Cursor<3> cursor = tiles.cursor();
  Flags<V> flags[in_flight];
  Flags<V>::load(flags, cursor, mask);

  constexpr int source = rest == Rest::copied ? in : out;
  bool wanted[in_flight];
  Pack<T, V> grads[in_flight] = {};
  for (int k = 0; k < in_flight; ++k) {
    wanted[k] = (rest == Rest::copied || sector_is_touched<sizeof(T) * V>(flags[k].any())) && k < cursor.units;
    if (!wanted[k]) continue;
    grads[k] = V > 1 && rest == Rest::copied && cursor.repeats(in) ? Pack<T, V>::repeat(at<T>(cursor.at[in]))
                                                                   : Pack<T, V>::load(cursor.unit(source, k));
  }
  Computed<T> sum = {};
  for (int k = 0; k < in_flight; ++k) {
    for (int i = 0; i < V; ++i) {
      if (!flags[k][i]) continue;
      sum = sum + convert<Computed<T>>(grads[k].element[i]);
      grads[k].element[i] = {};
    }
    if (rest != Rest::unwanted && wanted[k]) grads[k].store(cursor.unit(out, k));
  }
  sum = across_group<op::Add>(sum, block_size);
  if (threadIdx.x == 0) block_sums[blockIdx.x] = sum;
}

// One block does this, so that nothing is allocated after the gradient has been changed.
template <class T>
__global__ void add_block_sums(std::byte* total, DType type, const T* block_sums, int64_t count) {
  constexpr int batch = 16;
  Total<T> sum = {};
  for (int64_t first = threadIdx.x; first < count; first += batch * block_size) {
    T loaded[batch];
    for (int k = 0; k < batch; ++k)
      loaded[k] = first + k * block_size < count ? block_sums[first + k * block_size] : T{};
    for (const T part : loaded) sum.add(part);
  }
  sum = across_group<AddTotals>(sum, block_size);
  if (threadIdx.x == 0) store_as(total, type, sum.value());
}

template <class T, int V, class Layout>
auto fill_grad_kernel(Rest rest) {
  switch (rest) {
    case Rest::in_place: return fill_grad<T, V, Rest::in_place, Layout>;
    case Rest::copied: return fill_grad<T, V, Rest::copied, Layout>;
    default: return fill_grad<T, V, Rest::unwanted, Layout>;
  }
}

}  // namespace

bool CudaMasked::fill_grad(const View* rest, const View& total, const View& grad, const View& mask) {
  with_type_of_kind<inexact>(grad.dtype, [&](auto tag) {
    using T = decltype(tag);
    const Elementwise<3> operands({rest != nullptr ? rest : &grad, &grad, &mask}, per_vector<T>);
    Rest kind = Rest::unwanted;
    if (rest != nullptr) kind = operands.same(out, in) ? Rest::in_place : Rest::copied;
    int64_t blocks = 0;
    for_each_masked_part<T, Operand::mask>(
        operands, [&](auto, const auto& tiles) { blocks += ceil_div(tiles.threads(), block_size); });
    const Scratch<Computed<T>> sums(gpu_, blocks);
    Computed<T>* next = sums.data();
    for_each_masked_part<T, Operand::mask>(operands, [&]<class Unit, class Layout>(Unit, const Layout& tiles) {
      launch(gpu_, fill_grad_kernel<T, Unit::elements, Layout>(kind), tiles.threads(), tiles, next);
      next += ceil_div(tiles.threads(), block_size);
    });
    launch(gpu_, add_block_sums<Computed<T>>, block_size, total.data, total.dtype, sums.data(), blocks);
  });
  return true;
}

}  // namespace inlay::kernels::cuda
