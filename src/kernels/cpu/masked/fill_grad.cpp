// The gradient of a masked fill with one value.
#include "kernels/cpu/backend.h"
#include "kernels/cpu/complex_part.h"
#include "kernels/cpu/masked/kernels.h"
#include "kernels/cpu/masked/tile_mask.h"
#include "kernels/cpu/parallel.h"

namespace inlay::kernels::cpu {
namespace {

// One sum for each tile, so that the total does not depend on how threads share them.
double sum_real(const View* rest, const View& grad, const View& mask) {
  const Tiling<3> tiling({&grad, rest != nullptr ? rest : &grad, &mask});
  const DType type = computed(grad.dtype);
  const bool in_place = rest != nullptr && rest->data == grad.data;
  const Scratch<double> sums(backend(), tiling.count());
  parallel_for(tiling.count(), tiling.area() * (2 * grad.width() + 1), [&](int64_t begin, int64_t end) {
    const Streaming streaming((in_place ? 1 : 2) * grad.numel() * grad.width());
    TileMask bits(mask);
    Staging grads;
    Output output;
    const auto split_sum = bits.loops.split_sum[type == float64 ? 1 : 0];
    for (int64_t index = begin; index < end; ++index) {
      const auto [tile, width, height] = tiling[index];
      const Tile to = rest != nullptr ? output.open(tile[1], type, width, height, in_place) : Tile{};
      const Tile from = in_place ? to : grads.bring(tile[0], type, width, height);
      const bool packed = from.is_packed(width, height) && (rest == nullptr || to.is_packed(width, height));
      double sum = 0;
      bits.each(tile[2], width, height, packed, [&](int64_t row, const Bits& set) {
        sum += split_sum(rest != nullptr ? to.row(row) : nullptr, from.row(row), set,
                         rest != nullptr ? output.reach(streaming.reach()) : streaming.reach());
      });
      sums[index] = sum;
      if (rest != nullptr) output.close();
    }
  });
  double sum = 0;
  for (int64_t index = 0; index < tiling.count(); ++index) sum += sums[index];
  return sum;
}

}  // namespace

bool CpuMasked::fill_grad(const View* rest, const View& total, const View& grad, const View& mask) {
  Complex<double> sum{};
  if (grad.numel() > 0 && is_complex(grad.dtype)) {
    sum.re = sum_real(nullptr, ComplexPart(grad, 0).view(), mask);
    sum.im = sum_real(nullptr, ComplexPart(grad, 1).view(), mask);
    Complex<double> zero{};
    if (rest != nullptr) fill(*rest, grad, mask, {reinterpret_cast<std::byte*>(&zero), grad.dtype});
  } else if (grad.numel() > 0) {
    sum.re = sum_real(rest, grad, mask);
  }
  store_as(total.data, total.dtype, sum);
  return true;
}

}  // namespace inlay::kernels::cpu
