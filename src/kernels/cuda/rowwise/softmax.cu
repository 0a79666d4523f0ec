// Softmax, cross entropy and their gradients.
#include "kernels/cuda/fault.cuh"
#include "kernels/cuda/rowwise/row_team.cuh"

namespace inlay::kernels::cuda {
namespace {

template <class C>
struct Exponentials {
  C max, sum;  // the sum is of exp(x - max)
};

template <class C, class Load>
__device__ Exponentials<C> exponentials(const RowTeam& team, Load load) {
  C max = -INFINITY, sum = 0;
  team.each(load, [&](int64_t, C x) { max = op::Maximum::apply(max, x); });
  max = team.max(max);
  team.each(load, [&](int64_t, C x) { sum += std::exp(x - max); });
  return {max, team.sum(sum)};
}

struct RowMask {
  const bool* data;  // null if there is none
  int64_t step;
  Walk<1> rows;
};

template <class T>
__global__ void softmax_rows(RowShape shape, Softmax kind, T* out, const T* in, const __grid_constant__ RowMask mask) {
  using C = Computed<T>;
  const RowTeam team(shape);
  in = team.of(in), out = team.of(out);
  const bool* flags = mask.data != nullptr ? mask.data + mask.rows.offset(team.row()) : nullptr;
  const auto left_out = [&](int64_t i) { return flags != nullptr && flags[i * mask.step]; };
  const auto load = [&](int64_t i) {
    const C x = read(in, i);
    return left_out(i) ? C{-INFINITY} : x;
  };
  const Exponentials<C> all = exponentials<C>(team, load);
  if (kind == Softmax::log) {
    const C log_sum = std::log(all.sum);
    team.each(load, [&](int64_t i, C x) { out[i] = convert<T>(x - all.max - log_sum); });
    return;
  }
  const bool empty = kind == Softmax::masked && all.max == -INFINITY;
  team.each(load, [&](int64_t i, C x) {
    const C y = std::exp(x - all.max) / all.sum;
    out[i] = convert<T>(op::is_nan(y) && (empty || left_out(i)) ? C{0} : y);
  });
}

template <class T>
__global__ void softmax_grad_rows(RowShape shape, Softmax kind, T* out, const T* grad, const T* result, bool absorb) {
  using C = Computed<T>;
  const RowTeam team(shape);
  out = team.of(out), grad = team.of(grad), result = team.of(result);
  const auto load = [&](int64_t i) { return GradAndValue<C>{read(grad, i), read(result, i)}; };
  const auto ignored = [&](GradAndValue<C> at) { return kind == Softmax::masked && at.value == 0; };
  C sum = 0;
  bool live = !absorb;
  team.each(load, [&](int64_t, GradAndValue<C> at) {
    if (ignored(at)) return;
    sum += kind == Softmax::log ? at.grad : at.grad * at.value;
    live |= at.grad != 0;
  });
  sum = team.sum(sum), live = team.any(live);
  team.each(load, [&](int64_t i, GradAndValue<C> at) {
    const C dx = kind == Softmax::log ? at.grad - std::exp(at.value) * sum : at.value * (at.grad - sum);
    out[i] = convert<T>(live && !ignored(at) ? dx : C{0});
  });
}

struct Targets {
  Targets(const View& view, int64_t class_count, int64_t ignored_target)
      : data(view.as<int64_t>()), step(view.strides[0]), classes(class_count), ignored(ignored_target) {}

  __device__ int64_t operator[](int64_t row) const { return data[row * step]; }
  __device__ bool counts(int64_t target) const { return target != ignored && target >= 0 && target < classes; }

  const int64_t* data;
  int64_t step, classes, ignored;
};

__global__ void check_targets(Targets targets, int64_t rows, Site site, Faults faults) {
  int64_t bad = -1;
  for (int64_t row = thread_index(); row < rows && bad < 0; row += thread_count())
    if (targets[row] != targets.ignored && !targets.counts(targets[row])) bad = row;
  bad = first_bad_element(faults, bad);
  if (bad >= 0 && threadIdx.x == 0)
    record(faults, {Fault::Kind::class_out_of_range, 1, targets[bad], targets.classes, site});
}

template <class T, class C = Computed<T>>
__global__ void cross_entropy_rows(RowShape shape, C* losses, C* log_sums, const T* logits, Targets targets) {
  const RowTeam team(shape);
  logits = team.of(logits);
  const Exponentials<C> all = exponentials<C>(team, [&](int64_t i) { return read(logits, i); });
  if (!team.leads()) return;
  const int64_t target = targets[team.row()];
  log_sums[team.row()] = all.max + std::log(all.sum);
  losses[team.row()] = targets.counts(target) ? std::log(all.sum) + (all.max - read(logits, target)) : 0;
}

template <class T, class C = Computed<T>>
__global__ void cross_entropy_grad_rows(RowShape shape, T* out, const C* grad, int64_t grad_step, const T* logits,
                                        const C* log_sums, Targets targets, bool absorb) {
  const RowTeam team(shape);
  if (!team.active()) return;
  out = team.of(out), logits = team.of(logits);
  const int64_t target = targets[team.row()];
  const C scale = grad[team.row() * grad_step], log_sum = log_sums[team.row()];
  const bool live = targets.counts(target) && !(absorb && scale == 0);
  team.each(
      [&](int64_t i) { return live ? read(logits, i) : C{0}; },
      [&](int64_t i, C x) { out[i] = convert<T>(live ? scale * (std::exp(x - log_sum) - (i == target)) : C{0}); });
}

}  // namespace

void CudaBackend::softmax(Softmax kind, const View& out, const View& in, const View* mask) {
  if (out.numel() == 0) return;
  const RowShape shape(in);
  RowMask flags = {};
  if (mask != nullptr) flags.data = mask->as<bool>();
  if (mask != nullptr && mask->rank > 0) {
    const View rows = in.axes(0, in.rank - 1), mask_rows = mask->axes(0, mask->rank - 1);
    flags.step = mask->shape[mask->rank - 1] == 1 ? 0 : mask->strides[mask->rank - 1];
    flags.rows = Walk<1>::over(plan_loop<2>({&rows, &mask_rows}, Order::logical), {1}, 0, 1);
  }
  with_type_of_kind<reals>(in.dtype, [&]<class T>(T) {
    launch(*this, softmax_rows<T>, shape.threads(), shape, kind, out.as<T>(), in.as<T>(), flags);
  });
}

void CudaBackend::softmax_grad(Softmax kind, const View& out, const View& grad, const View& result, bool absorb) {
  if (out.numel() == 0) return;
  const RowShape shape(result);
  with_type_of_kind<reals>(out.dtype, [&]<class T>(T) {
    launch(*this, softmax_grad_rows<T>, shape.threads(), shape, kind, out.as<T>(), grad.as<T>(), result.as<T>(),
           absorb);
  });
}

void CudaBackend::cross_entropy(const View& losses, const View& log_sums, const View& logits, const View& targets,
                                int64_t ignored, const Site& site) {
  const RowShape shape(logits);
  const Targets classes(targets, shape.length, ignored);
  launch(*this, check_targets, striding_threads(shape.rows), classes, shape.rows, site, faults_);
  with_type_of_kind<reals>(logits.dtype, [&]<class T>(T) {
    using C = Computed<T>;
    launch(*this, cross_entropy_rows<T, C>, shape.threads(), shape, losses.as<C>(), log_sums.as<C>(), logits.as<T>(),
           classes);
  });
}

void CudaBackend::cross_entropy_grad(const View& out, const View& grad, const View& logits, const View& log_sums,
                                     const View& targets, int64_t ignored, bool absorb) {
  const RowShape shape(logits);
  with_type_of_kind<reals>(logits.dtype, [&]<class T>(T) {
    using C = Computed<T>;
    launch(*this, cross_entropy_grad_rows<T, C>, shape.threads(), shape, out.as<T>(), grad.as<C>(), grad.strides[0],
           logits.as<T>(), log_sums.as<C>(), Targets(targets, shape.length, ignored), absorb);
  });
}

}  // namespace inlay::kernels::cuda
