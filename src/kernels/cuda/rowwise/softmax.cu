// Softmax in its three forms, and their gradients. See Note [Nearly certain].
#include "kernels/cuda/rowwise/kernels.h"
#include "kernels/cuda/rowwise/row_group.cuh"
#include "kernels/row_statistics.h"

namespace inlay::kernels::cuda {
namespace {

struct RowMask {
  static RowMask of(const View* mask, const View& in) {
    RowMask result = {};
    if (mask == nullptr) return result;
    result.data = mask->as<uint8_t>();
    if (mask->rank == 0) return result;
    const View rows = in.axes(0, in.rank - 1);
    const View mask_rows = mask->axes(0, mask->rank - 1);
    result.step = mask->broadcast_stride(1);
    result.rows = Walk<1>::over(plan_loop<2>({&rows, &mask_rows}, Order::logical), {1}, 0, 1);
    return result;
  }

  const uint8_t* data;  // null if there is none
  int64_t step;
  Walk<1> rows;
};

// A row in which the entries to leave out read as -infinity.
template <class T, class Way>
struct MaskedRow : Row<T, Way> {
  __device__ bool leaves_out(int column) const { return flags[column * step] != 0; }
  __device__ void fetch(const Columns& columns) {
    Row<T, Way>::fetch(columns);
#pragma unroll
    for (int k = 0; k < Way::units; ++k) {
      if (!columns.has_unit(k)) continue;
      for (int i = 0; i < Way::unit; ++i)
        if (leaves_out(columns.of_unit(k) + i)) this->held[k][i] = -INFINITY;
    }
  }

  const uint8_t* flags;
  int64_t step;
};

template <bool IsMasked, class T, class Way>
__device__ auto read_row(const RowGroup<Way>& group, const T* in, const RowMask& mask) {
  if constexpr (IsMasked) {
    return group.start(MaskedRow<T, Way>{{group.of(in), {}}, mask.data + mask.rows.offset(group.row()), mask.step});
  } else {
    return group.read(in);
  }
}

template <bool IsMasked, class T, class Way>
__global__ void softmax_rows(RowShape shape, T* out, const T* in, const __grid_constant__ RowMask mask) {
  using C = Computed<T>;
  const RowGroup<Way> group(shape);
  auto row = read_row<IsMasked>(group, in, mask);
  C largest = group.max(row);
  if (IsMasked && largest == -INFINITY) largest = 0;

  // A row that stays in registers keeps its exponentials there.
  C sum = 0;
  const auto add_term = [&](int, C& x) {
    x = std::exp(x - largest);
    sum += x;
  };
  group.each(add_term, row);
  sum = group.sum(sum);
  if constexpr (IsMasked) {
    if (op::is_nan(sum)) {
      group.write(out, [&](int column) { return row.leaves_out(column) ? C{0} : sum; });
      return;
    }
  }
  const C scale = sum == 0 ? 0 : 1 / sum;
  group.write(
      out, [&](int, C x) { return (Way::is_resident ? x : std::exp(x - largest)) * scale; }, row);
}

template <class T, class Way>
__global__ void log_softmax_rows(RowShape shape, T* out, const T* in) {
  using C = Computed<T>;
  const RowGroup<Way> group(shape);
  auto row = group.read(in);
  const C largest = group.max(row);
  C smaller_terms = 0;
  int ties = 0;
  const auto add_term = [&](int, C x) {
    const C shifted = x - largest;
    const C term = std::exp(shifted);
    smaller_terms += shifted == 0 ? 0 : term;
    ties += shifted == 0 ? 1 : 0;
  };
  group.each(add_term, row);
  smaller_terms = group.sum(smaller_terms);
  const C log_sum = std::log1p(smaller_terms + static_cast<C>(group.sum(ties) - 1));
  group.write(
      out, [&](int, C x) { return x - largest - log_sum; }, row);
}

template <class T, class Way>
__global__ void softmax_grad_rows(RowShape shape, T* out, const T* grad, const T* result, bool is_masked) {
  const RowGroup<Way> group(shape);
  auto grads = group.read(grad);
  auto results = group.read(result);
  const T left_out = is_masked ? 0 : -1;  // no result is negative
  const auto weighted = [&](T y, T value) { return y == left_out ? 0 : y * value; };
  T mean = 0;
  bool live = false;
  const auto add_to_mean = [&](int, T g, T y) {
    mean += weighted(y, g);
    live |= g != 0;
  };
  group.each(add_to_mean, grads, results);
  mean = group.sum(mean);
  live = group.any(live);
  T residue = 0;
  group.each([&](int, T g, T y) { residue += weighted(y, g - mean); }, grads, results);
  residue = group.sum(residue);
  group.write(
      out, [&](int, T g, T y) { return live ? weighted(y, g - mean - residue) : 0; }, grads, results);
}

template <class T, class Way>
__global__ void log_softmax_grad_rows(RowShape shape, T* out, const T* grad, const T* result) {
  const RowGroup<Way> group(shape);
  auto grads = group.read(grad);
  auto results = group.read(result);
  const auto is_dominant = [](T y) { return y > static_cast<T>(dominant_log_probability); };
  T at_dominant = 0;
  T others = 0;
  bool live = false;
  const auto add_grad = [&](int, T g, T y) {
    at_dominant += is_dominant(y) ? g : 0;
    others += is_dominant(y) ? 0 : g;
    live |= g != 0;
  };
  group.each(add_grad, grads, results);
  others = group.sum(others);
  const T sum = others + group.sum(at_dominant);
  live = group.any(live);
  const auto gradient = [&](int, T g, T y) -> T {
    if (!live) return 0;
    return is_dominant(y) ? -std::expm1(y) * sum - others : g - std::exp(y) * sum;
  };
  group.write(out, gradient, grads, results);
}

}  // namespace

bool CudaRowwise::softmax(Softmax kind, const View& out, const View& in, const View* mask) {
  if (out.numel() == 0) return true;
  if (!RowShape::fits(in)) return false;
  with_rows(in, {&out}, [&]<class T, class Way>(T, Way, const RowShape& shape) {
    if (kind == Softmax::log) {
      launch(gpu_, log_softmax_rows<T, Way>, shape.threads(), shape, out.as<T>(), in.as<T>());
    } else {
      const auto kernel = mask != nullptr ? softmax_rows<true, T, Way> : softmax_rows<false, T, Way>;
      launch(gpu_, kernel, shape.threads(), shape, out.as<T>(), in.as<T>(), RowMask::of(mask, in));
    }
  });
  return true;
}

bool CudaRowwise::softmax_grad(Softmax kind, const View& out, const View& grad, const View& result) {
  if (out.numel() == 0) return true;
  if (!RowShape::fits(out)) return false;
  with_rows(out, {&grad, &result}, [&]<class T, class Way>(T, Way, const RowShape& shape) {
    if constexpr (!is_half_v<T>) {
      if (kind == Softmax::log) {
        launch(gpu_, log_softmax_grad_rows<T, Way>, shape.threads(), shape, out.as<T>(), grad.as<T>(), result.as<T>());
      } else {
        launch(gpu_, softmax_grad_rows<T, Way>, shape.threads(), shape, out.as<T>(), grad.as<T>(), result.as<T>(),
               kind == Softmax::masked);
      }
    }
  });
  return true;
}

}  // namespace inlay::kernels::cuda
