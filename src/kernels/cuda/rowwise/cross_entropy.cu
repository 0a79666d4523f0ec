// Cross entropy against class numbers, and its gradient.
#include "kernels/cuda/fault.cuh"
#include "kernels/cuda/rowwise/kernels.h"
#include "kernels/cuda/rowwise/row_group.cuh"
#include "kernels/row_statistics.h"

namespace inlay::kernels::cuda {
namespace {

struct Targets {
  Targets(const View& view, int64_t class_count, int64_t ignored_target)
      : data(view.as<int64_t>()), step(view.strides[0]), classes(class_count), ignored(ignored_target) {}

  // -1 if the row does not count.
  __device__ int class_of(int64_t row) const { return counts((*this)[row]) ? static_cast<int>((*this)[row]) : -1; }
  __device__ int64_t operator[](int64_t row) const { return data[row * step]; }
  __device__ bool counts(int64_t target) const { return target != ignored && target >= 0 && target < classes; }

  const int64_t* data;
  int64_t step;
  int64_t classes;
  int64_t ignored;
};

__global__ void check_targets(Targets targets, int64_t rows, Site site, Faults faults) {
  int64_t bad = -1;
  for (int64_t row = thread_index(); row < rows && bad < 0; row += thread_count())
    if (targets[row] != targets.ignored && !targets.counts(targets[row])) bad = row;
  bad = first_bad_element(faults, bad);
  if (bad >= 0 && threadIdx.x == 0)
    record(faults, {Fault::Kind::class_out_of_range, 1, targets[bad], targets.classes, site});
}

template <class T, class Way, class C = Computed<T>>
__global__ void loss_rows(RowShape shape, C* losses, ClassOdds<C>* stats, const T* logits, Targets targets) {
  const RowGroup<Way> group(shape);
  const int target = targets.class_of(group.row());
  auto row = group.read(logits);
  const C largest = group.max(row);
  C others = 0;
  const auto add_term = [&](int column, C x) {
    const C term = std::exp(x - largest);
    others += column == target ? 0 : term;
  };
  group.each(add_term, row);
  others = group.sum(others);
  if (!group.leads()) return;
  if (target < 0) {
    losses[group.row()] = 0;
    stats[group.row()] = {};
    return;
  }
  const C target_logit = convert<C>(group.of(logits)[target]);
  losses[group.row()] = ClassOdds<C>::loss(largest, target_logit, others);
  stats[group.row()] = ClassOdds<C>::of(largest, target_logit, others);
}

template <class T, class Way, class C = Computed<T>>
__global__ void gradient_rows(RowShape shape, T* out, const C* grads, int64_t grad_step, const T* logits,
                              const ClassOdds<C>* stats, Targets targets) {
  const RowGroup<Way> group(shape);
  const int target = targets.class_of(group.row());
  const C grad = grads[group.row() * grad_step];
  if (target < 0 || grad == 0) {
    group.write(out, [](int) { return C{0}; });
    return;
  }
  const ClassOdds<C> odds = stats[group.row()];
  const C scale = grad * odds.inverse_sum;
  const auto gradient = [&](int column, C x) {
    const C share = std::exp(x - odds.largest) * scale;
    return column == target ? -grad * odds.miss : share;
  };
  auto row = group.read(logits);
  group.write(out, gradient, row);
}

}  // namespace

bool CudaRowwise::cross_entropy(const View& losses, const View& stats, const View& logits, const View& targets,
                                int64_t ignored, const Site& site) {
  if (!RowShape::fits(logits)) return false;
  const int64_t rows = logits.shape[0];
  const Targets classes(targets, logits.shape[1], ignored);
  launch(gpu_, check_targets, striding_threads(rows), classes, rows, site, gpu_.faults());
  with_rows(logits, {}, [&]<class T, class Way>(T, Way, const RowShape& shape) {
    using C = Computed<T>;
    launch(gpu_, loss_rows<T, Way, C>, shape.threads(), shape, losses.as<C>(), stats.as<ClassOdds<C>>(), logits.as<T>(),
           classes);
  });
  return true;
}

bool CudaRowwise::cross_entropy_grad(const View& out, const View& grad, const View& logits, const View& stats,
                                     const View& targets, int64_t ignored) {
  with_rows(logits, {&out}, [&]<class T, class Way>(T, Way, const RowShape& shape) {
    using C = Computed<T>;
    launch(gpu_, gradient_rows<T, Way, C>, shape.threads(), shape, out.as<T>(), grad.as<C>(), grad.strides[0],
           logits.as<T>(), stats.as<ClassOdds<C>>(), Targets(targets, shape.length, ignored));
  });
  return true;
}

}  // namespace inlay::kernels::cuda
