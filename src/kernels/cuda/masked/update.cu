// x = mask ? op(x, number) : x, in one pass. See Note [Lines] and Note [Whole sectors].
#include "kernels/cuda/masked/flat_tiles.cuh"
#include "kernels/cuda/masked/kernels.h"

namespace inlay::kernels::cuda {
namespace {

enum Operand { target, mask };

template <class F, class T, int V, class Layout>
__global__ void update(const __grid_constant__ Layout tiles, Computed<T> number) {
  const Cursor<2> cursor = tiles.cursor();
  Flags<V> flags[in_flight];
  Flags<V>::load(flags, cursor, mask);
  bool written[in_flight];
  Pack<T, V> units[in_flight] = {};
  for (int k = 0; k < in_flight; ++k) {
    written[k] = sector_is_touched<sizeof(T) * V>(flags[k].any()) && k < cursor.units;
    if (written[k]) units[k] = Pack<T, V>::load(cursor.unit(target, k));
  }
  for (int k = 0; k < in_flight; ++k) {
    if (!written[k]) continue;
    for (int i = 0; i < V; ++i) {
      T& x = units[k].element[i];
      if (flags[k][i]) x = convert<T>(F::apply(convert<Computed<T>>(x), number));
    }
    units[k].store(cursor.unit(target, k));
  }
}

template <class F, class T>
void launch_update(Gpu& gpu, const View& x, const View& flags, Computed<T> number) {
  if constexpr (computes_in<F, Computed<T>>) {
    const Elementwise<2> operands({&x, &flags}, per_vector<T>);
    for_each_masked_part<T, mask>(operands, [&]<class Unit, class Layout>(Unit, const Layout& tiles) {
      launch(gpu, update<F, T, Unit::elements, Layout>, tiles.threads(), tiles, number);
    });
  }
}

}  // namespace

bool CudaMasked::update(Op op, const View& x, const View& mask, const View& number) {
  with_type_of_kind<all_kinds>(x.dtype, [&](auto tag) {
    using T = decltype(tag);
    const auto operand = load_as<Computed<T>>(number.data, number.dtype);
    if (op == op_of<op::Add>) launch_update<op::Add, T>(gpu_, x, mask, operand);
    if (op == op_of<op::Sub>) launch_update<op::Add, T>(gpu_, x, mask, op::Neg::apply(operand));
    if (op == op_of<op::Mul>) launch_update<op::Mul, T>(gpu_, x, mask, operand);
    if (op == op_of<op::Div>) launch_update<op::Div, T>(gpu_, x, mask, operand);
    if (op == op_of<op::AbsorbingMul>) launch_update<op::AbsorbingMul, T>(gpu_, x, mask, operand);
    if (op == op_of<op::AbsorbingDiv>) launch_update<op::AbsorbingDiv, T>(gpu_, x, mask, operand);
  });
  return true;
}

}  // namespace inlay::kernels::cuda
