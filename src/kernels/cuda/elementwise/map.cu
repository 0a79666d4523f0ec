// Elementwise ops: the choice of kernel, and the kernel for any strides and any mix of dtypes.
#include "kernels/cuda/elementwise/map.cuh"

namespace inlay::kernels::cuda {
namespace {

struct DTypes {
  DType of[3];
};

// One kernel holds every functor, once for each unit, so the types whose functors are long take few units.
template <class T>
constexpr int any_units = std::is_same_v<T, float> ? 4
                          : is_complex_v<T>        ? 1
                                                   : 2;

// Every result is exact in the type that it was computed in.
template <class F, class T, int U>
__device__ void apply_if(Op op, T (&x)[2][U]) {
  if constexpr (computes_in<F, T>) {
    if (op != op_of<F>) return;
#pragma unroll
    for (int k = 0; k < U; ++k) x[0][k] = convert<T>(apply<F>(x[0][k], x[1][k]));
  }
}

template <class T, class... F>
__global__ void map_any(const __grid_constant__ Tiles<3> tiles, Op op, DTypes types, Immediates<T> immediates) {
  constexpr int units = any_units<T>;
  const Cursor<3> cursor = tiles.cursor();
  if (cursor.units == 0) return;
  T x[2][units];
#pragma unroll
  for (int j = 0; j < 2; ++j) {
    for (T& element : x[j]) element = immediates.value[j];
    if (cursor.at[j + 1] == nullptr) continue;
    with_type(types.of[j + 1], [&](auto tag) {
      for (int k = 0; k < units; ++k)
        x[j][k] = convert<T>(at<decltype(tag)>(cursor.unit(j + 1, k < cursor.units ? k : 0)));
    });
  }
  (apply_if<F>(op, x), ...);
  with_type(types.of[0], [&](auto tag) {
    for (int k = 0; k < units; ++k)
      if (k < cursor.units) at<decltype(tag)>(cursor.unit(0, k)) = convert<decltype(tag)>(x[0][k]);
  });
}

template <class T, class... F>
auto map_any_of(op::List<F...> /*functors*/) {
  return map_any<T, F...>;
}

// The dtype of all the inputs, if a vector kernel has these dtypes.
std::optional<DType> vector_dtype(Op op, DType compute, const View& out, std::span<const View> in) {
  const View& first = in.front().immediate ? in.back() : in.front();
  const DType type = first.dtype;
  if (first.immediate || computed(type) != compute || is_complex(type) || type == DType::int4) return std::nullopt;
  if (!in.back().immediate && in.back().dtype != type) return std::nullopt;
  bool predicate = false;
  with_functor(op, [&]<class F>(F) {
    if constexpr (computes_in<F, float>) predicate = gives_bool<F, float>;
  });
  return out.dtype == (predicate ? bool_ : type) ? std::optional(type) : std::nullopt;
}

}  // namespace

void CudaBackend::map(Op op, DType compute, const View& out, std::span<const View> in) {
  const View absent = {.immediate = true};
  const View& second = in.size() > 1 ? in[1] : absent;
  const std::optional<DType> type = vector_dtype(op, compute, out, in);
  const MapOperands operands({&out, in.data(), &second}, type ? vector_bytes / element_size(*type) : 0);
  if (type && operands.has_vectors()) {
    const auto run = !is_floating_point(*type) ? map_integer_vectors
                     : *type == compute        ? map_float_vectors
                                               : map_half_vectors;
    run(*this, *type, op, operands, in);
  }
  if (!operands.has_singles()) return;
  with_type(compute, [&]<class T>(T) {
    if constexpr (std::is_same_v<T, Computed<T>>) {
      const Tiles<3> tiles = operands.singles(any_units<T>);
      launch(*this, map_any_of<T>(op::Functors{}), tiles.threads(), tiles, op,
             DTypes{{out.dtype, in[0].dtype, second.dtype}}, Immediates<T>::of(in));
    }
  });
}

}  // namespace inlay::kernels::cuda
