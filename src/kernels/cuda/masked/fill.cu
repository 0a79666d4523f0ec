// out = mask ? value : in, and its gradient. See Note [Lines] and Note [Whole sectors].
#include "kernels/cuda/masked/flat_tiles.cuh"

namespace inlay::kernels::cuda {
namespace {

enum Operand { out, in, mask, value };

// `value` is one element along each line. Units that the mask covers are never loaded.
template <class Unit, bool InPlace, class Layout>
__global__ void fill(const __grid_constant__ Layout tiles, Words<4> immediate) {
  using Data = typename Unit::Data;
  const Cursor<4> cursor = tiles.cursor();
  Flags<Unit::elements> flags[in_flight];
  Flags<Unit::elements>::load(flags, cursor, mask);
  const Data filling = Unit::repeat(cursor.units > 0 ? cursor.at[value] : nullptr, immediate);

  bool written[in_flight];
  Data old[in_flight] = {};
  for (int k = 0; k < in_flight; ++k) {
    written[k] = (!InPlace || sector_is_touched<sizeof(Data)>(flags[k].any())) && k < cursor.units;
    if (written[k] && !flags[k].all()) old[k] = at<Data>(cursor.unit(InPlace ? out : in, k));
  }
  for (int k = 0; k < in_flight; ++k)
    if (written[k]) at<Data>(cursor.unit(out, k)) = Unit::blend(flags[k], filling, old[k]);
}

// In place, under a mask that is one byte for each line. A thread that finds it clear has nothing else to do, so each
// takes many units.
constexpr int units_per_row_thread = 4 * in_flight;

template <class Unit>
__global__ void fill_lines(const __grid_constant__ Tiles<4> tiles, Words<4> immediate) {
  Cursor<4> cursor = tiles.cursor();
  if (cursor.units == 0 || !at<bool>(cursor.at[mask])) return;
#pragma unroll 1
  for (; cursor.units > 0; cursor.units -= in_flight) {
    typename Unit::Data values[in_flight];
    load_units<Unit>(values, cursor, value, immediate, [](int) { return true; });
    for (int k = 0; k < in_flight; ++k)
      if (k < cursor.units) at<typename Unit::Data>(cursor.unit(out, k)) = values[k];
    for (int operand = 0; operand < 4; ++operand) cursor.at[operand] = cursor.unit(operand, in_flight);
  }
}

// Any other case, as `where` has them.
template <class Unit>
__global__ void choose(const __grid_constant__ Tiles<4> tiles, Words<4> immediate_in, Words<4> immediate_value) {
  const Cursor<4> cursor = tiles.cursor();
  Flags<Unit::elements> flags[in_flight];
  Flags<Unit::elements>::load(flags, cursor, mask);
  typename Unit::Data clear[in_flight], set[in_flight];
  load_units<Unit>(clear, cursor, in, immediate_in, [&](int k) { return !flags[k].all(); });
  load_units<Unit>(set, cursor, value, immediate_value, [&](int k) { return flags[k].any(); });
  for (int k = 0; k < in_flight; ++k)
    if (k < cursor.units) at<typename Unit::Data>(cursor.unit(out, k)) = Unit::blend(flags[k], set[k], clear[k]);
}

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
  sum = across_team<op::Add>(sum, block_size);
  if (threadIdx.x == 0) block_sums[blockIdx.x] = sum;
}

// One block does this, so that nothing is allocated after the gradient has been changed.
template <class T>
__global__ void add_block_sums(std::byte* total, DType type, const T* block_sums, int64_t count) {
  constexpr int batch = 16;
  WideSum<T> sum = {};
  for (int64_t first = threadIdx.x; first < count; first += batch * block_size) {
    T loaded[batch];
    for (int k = 0; k < batch; ++k)
      loaded[k] = first + k * block_size < count ? block_sums[first + k * block_size] : T{};
    for (const T part : loaded) sum = sum + convert<WideSum<T>>(part);
  }
  sum = across_team<op::Add>(sum, block_size);
  if (threadIdx.x == 0) store_as(total, type, sum);
}

}  // namespace

void CudaBackend::masked_fill(const View& out, const View& in, const View& mask, const View& value) {
  const Elementwise<4> operands({&out, &in, &mask, &value}, vector_bytes / out.width());
  const bool in_place = operands.same(Operand::out, Operand::in);
  const bool whole_lines =
      in_place && operands.repeats(Operand::mask) && operands.loop().size[0] * out.width() >= sector_bytes;
  const Words<4> bits = immediate_bits(value);
  if (whole_lines) {
    return for_each_part(operands, out.dtype, units_per_row_thread, [&]<class Unit>(Unit, const Tiles<4>& tiles) {
      launch(*this, fill_lines<Unit>, tiles.threads(), tiles, bits);
    });
  }
  if (!operands.repeats(Operand::value) || operands.repeats(Operand::in)) {
    return for_each_part(operands, out.dtype, in_flight, [&]<class Unit>(Unit, const Tiles<4>& tiles) {
      launch(*this, choose<Unit>, tiles.threads(), tiles, immediate_bits(in), bits);
    });
  }
  with_word(out.dtype, [&]<class T>(T) {
    for_each_masked_part<T, Operand::mask>(operands, [&]<class Unit, class Layout>(Unit, const Layout& tiles) {
      launch(*this, in_place ? fill<Unit, true, Layout> : fill<Unit, false, Layout>, tiles.threads(), tiles, bits);
    });
  });
}

void CudaBackend::masked_fill_grad(const View* rest, const View* total, const View& grad, const View& mask) {
  if (total == nullptr) {
    Complex<double> zero = {};
    const View value = {.data = reinterpret_cast<std::byte*>(&zero), .dtype = grad.dtype, .immediate = true};
    if (rest != nullptr) masked_fill(*rest, grad, mask, value);
    return;
  }
  with_type_of_kind<inexact>(grad.dtype, [&](auto tag) {
    using T = decltype(tag);
    const Elementwise<3> operands({rest != nullptr ? rest : &grad, &grad, &mask}, per_vector<T>);
    const Rest kind = rest == nullptr ? Rest::unwanted : operands.same(out, in) ? Rest::in_place : Rest::copied;
    int64_t blocks = 0;
    for_each_masked_part<T, Operand::mask>(
        operands, [&](auto, const auto& tiles) { blocks += ceil_div(tiles.threads(), block_size); });
    const Scratch<Computed<T>> sums(*this, blocks);
    Computed<T>* next = sums.data();
    for_each_masked_part<T, Operand::mask>(operands, [&]<class Unit, class Layout>(Unit, const Layout& tiles) {
      constexpr int elements = Unit::elements;
      const auto kernel = kind == Rest::in_place ? fill_grad<T, elements, Rest::in_place, Layout>
                          : kind == Rest::copied ? fill_grad<T, elements, Rest::copied, Layout>
                                                 : fill_grad<T, elements, Rest::unwanted, Layout>;
      launch(*this, kernel, tiles.threads(), tiles, next);
      next += ceil_div(tiles.threads(), block_size);
    });
    launch(*this, add_block_sums<Computed<T>>, block_size, total->data, total->dtype, sums.data(), blocks);
  });
}

}  // namespace inlay::kernels::cuda
