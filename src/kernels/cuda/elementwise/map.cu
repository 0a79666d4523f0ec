// Elementwise ops: the choice of kernel.
#include "kernels/cuda/elementwise/kernels.h"
#include "kernels/cuda/elementwise/map_any.cuh"

namespace inlay::kernels::cuda {
namespace {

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
  if (!type || computed(*type) != compute || is_complex(*type) || is_storage_only(*type)) return std::nullopt;
  const OpFacts facts = facts_of(op);
  const bool has_kernel = !facts.takes_mask && !facts.is_rare && out.dtype == (facts.gives_bool ? bool_ : *type);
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
  if (facts_of(op).is_rare) {
    map_rare_singles(gpu_, op, compute, operands, types, in);
  } else {
    map_singles<false>(gpu_, op, compute, operands, types, in);
  }
}

}  // namespace inlay::kernels::cuda
