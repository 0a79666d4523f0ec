// Elementwise ops: the choice of kernel, and the kernel for any strides and any mix of dtypes.
#include "kernels/cuda/elementwise/kernels.h"
#include "kernels/cuda/elementwise/map.cuh"

namespace inlay::kernels::cuda {
namespace {

struct DTypes {
  DType out;
  DType in[max_arity];
};

// One kernel holds every functor, once for each unit, so the types whose functors are long take few units.
template <class T>
constexpr int units_of() {
  if (std::is_same_v<T, float>) return 4;
  return is_complex_v<T> ? 1 : 2;
}

// Leaves the result in place of the first input. Every result is exact in the type that it was computed in.
template <class F, class T, int U>
__device__ void apply_if(Op op, T (&x)[max_arity][U]) {
  if constexpr (computes_in<F, T>) {
    if (op != op_of<F>) return;
#pragma unroll
    for (int k = 0; k < U; ++k) x[0][k] = convert<T>(apply<F>(convert<FirstInput<F, T>>(x[0][k]), x[1][k], x[2][k]));
  }
}

template <class T, class... F>
__global__ void map_any(const __grid_constant__ MapTiles tiles, Op op, DTypes types, Immediates<T> immediates) {
  constexpr int units = units_of<T>();
  const MapCursor cursor = tiles.cursor();
  if (cursor.units == 0) return;
  T x[max_arity][units];
#pragma unroll
  for (int j = 0; j < max_arity; ++j) {
    for (T& element : x[j]) element = immediates.value[j];
    if (cursor.at[j + 1] == nullptr) continue;
    with_type(types.in[j], [&](auto tag) {
      for (int k = 0; k < units; ++k)
        x[j][k] = convert<T>(at<decltype(tag)>(cursor.unit(j + 1, k < cursor.units ? k : 0)));
    });
  }
  (apply_if<F>(op, x), ...);
  with_type(types.out, [&](auto tag) {
    for (int k = 0; k < units; ++k)
      if (k < cursor.units) at<decltype(tag)>(cursor.unit(0, k)) = convert<decltype(tag)>(x[0][k]);
  });
}

template <class T, class... F>
auto map_any_of(op::List<F...> /*functors*/) {
  return map_any<T, F...>;
}

// The dtype of every input that is in memory, if they have just one.
std::optional<DType> shared_dtype(std::span<const View> in) {
  std::optional<DType> shared;
  for (const View& view : in) {
    if (view.immediate) continue;
    if (shared && view.dtype != *shared) return std::nullopt;
    shared = view.dtype;
  }
  return shared;
}

// The dtype of the inputs, if a vector kernel has these dtypes.
std::optional<DType> vector_dtype(Op op, DType compute, const View& out, std::span<const View> in) {
  const std::optional<DType> type = shared_dtype(in);
  if (!type || computed(*type) != compute || is_complex(*type) || *type == DType::int4) return std::nullopt;
  bool has_kernel = false;
  with_functor(op, [&]<class F>(F) {
    DType result = *type;
    if constexpr (computes_in<F, float>) {
      if (gives_bool<F, float>) result = bool_;
    }
    has_kernel = !F::takes_mask && out.dtype == result;
  });
  return has_kernel ? type : std::nullopt;
}

void map_vectors_of(Gpu& gpu, DType type, Op op, const MapOperands& operands, std::span<const View> in) {
  if (!is_floating_point(type)) {
    map_integer_vectors(gpu, type, op, operands, in);
  } else if (type == computed(type)) {
    map_float_vectors(gpu, type, op, operands, in);
  } else {
    map_half_vectors(gpu, type, op, operands, in);
  }
}

}  // namespace

void CudaElementwise::map(Op op, DType compute, const View& out, std::span<const View> in) {
  const View absent = {.immediate = true};
  std::array<const View*, max_arity + 1> views = {&out};
  DTypes types = {out.dtype, {}};
  for (size_t j = 0; j < max_arity; ++j) {
    views[j + 1] = j < in.size() ? &in[j] : &absent;
    types.in[j] = views[j + 1]->dtype;
  }
  const std::optional<DType> type = vector_dtype(op, compute, out, in);
  const MapOperands operands(views, type ? vector_bytes / element_size(*type) : 0);
  if (type && operands.has_vectors()) map_vectors_of(gpu_, *type, op, operands, in);
  if (!operands.has_singles()) return;
  with_type(compute, [&]<class T>(T) {
    if constexpr (std::is_same_v<T, Computed<T>>) {
      const MapTiles tiles = operands.singles(units_of<T>());
      launch(gpu_, map_any_of<T>(op::Functors{}), tiles.threads(), tiles, op, types, Immediates<T>::of(in));
    }
  });
}

}  // namespace inlay::kernels::cuda
