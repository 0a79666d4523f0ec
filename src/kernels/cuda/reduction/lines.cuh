// Combines the elements of each line into one result. A line that is cut into parts is finished by a second pass over
// their results.
//
// A `Reducer` is passed to the kernel. It has a type `Result`, with a method add(Result), and the methods none(),
// add(result, element, index) and store(result, address).
#pragma once

#include "kernels/cuda/reduction/thread_groups.cuh"
#include "kernels/cuda/units.cuh"

namespace inlay::kernels::cuda {

struct ReductionJob {
  // `order` is that in which the elements of a line are numbered.
  static ReductionJob of(const View& out, const View& in, Order order) {
    int64_t reduced_shape[max_rank];
    for (int axis = 0; axis < in.rank; ++axis) reduced_shape[axis] = out.shape[axis] == 1 ? in.shape[axis] : 1;
    const View reduced = {in.data, in.dtype, in.rank, reduced_shape, in.strides};
    const Loop<1> along = plan_loop<1>({&reduced}, order);
    const LinePlan lines(out, in, out.shape);
    return {.groups = lines.groups(along.count, along.stride[0][0]),
            .in = lines.first_in + along.start[0] * in.width(),
            .out = lines.first_out,
            .to_in = lines.to_in,
            .to_out = lines.to_out,
            .along = Walk<1>::over(along, {in.width()})};
  }

  ThreadGroups groups;
  std::byte* in;
  std::byte* out;
  Walk<1> to_in;
  Walk<1> to_out;
  Walk<1> along;
};

// Joins the results of a group, and stores that; or leaves it in `partials`, [lines, parts], if there are several
// parts. Every thread of the block must call this.
template <class Reducer, class Result>
__device__ void finish_line(const ReductionJob& job, const ThreadGroups::Member& member, const Reducer& reducer,
                            Result result, Result* partials) {
  const ThreadGroups& groups = job.groups;
  __shared__ Result results[block_size];
  for (int half = groups.size() / 2; half > 0; half /= 2) {
    if (member.rank >= half && member.rank < 2 * half) results[threadIdx.x] = result;
    __syncthreads();
    if (member.rank < half) result.add(results[threadIdx.x + half * groups.spacing()]);
  }
  if (member.rank != 0 || member.line >= groups.lines) return;
  if (groups.parts > 1) {
    partials[member.line * groups.parts + member.part] = result;
  } else {
    reducer.store(result, job.out + job.to_out.offset(member.line));
  }
}

template <class Reducer, class In, class Result = typename Reducer::Result>
__global__ void reduce_lines(const __grid_constant__ ReductionJob job, Reducer reducer, Result* partials) {
  const ThreadGroups& groups = job.groups;
  const ThreadGroups::Member member = groups.member();
  std::byte* line = job.in + (member.begin < member.end ? job.to_in.offset(member.line) : 0);
  Result result = reducer.none();
  const auto add = [&](const In& x, int64_t index) {
    if constexpr (std::is_same_v<In, Result>) {
      result.add(x);
    } else {
      reducer.add(result, x, index);
    }
  };

  int64_t i = member.begin + member.rank;
  if (job.along.rank == 1) {
    const int64_t step = job.along.stride[0][0];
    const int64_t jump = step * groups.size();
    for (; i + (ThreadGroups::batch - 1) * groups.size() < member.end; i += ThreadGroups::batch * groups.size()) {
      In batch[ThreadGroups::batch];
      for (int k = 0; k < ThreadGroups::batch; ++k) batch[k] = load_element<In>(line + i * step + k * jump);
      for (int k = 0; k < ThreadGroups::batch; ++k) add(batch[k], i + k * groups.size());
    }
  }
#pragma unroll 1
  for (; i < member.end; i += in_flight * groups.size()) {
    In batch[in_flight] = {};
    for (int k = 0; k < in_flight; ++k)
      if (i + k * groups.size() < member.end)
        batch[k] = load_element<In>(line + job.along.offset(i + k * groups.size()));
    for (int k = 0; k < in_flight; ++k)
      if (i + k * groups.size() < member.end) add(batch[k], i + k * groups.size());
  }

  finish_line(job, member, reducer, result, partials);
}

// Room for the results of the parts, if there are several.
template <class Reducer>
class Partials : public Scratch<typename Reducer::Result> {
 public:
  using Result = typename Reducer::Result;

  Partials(Gpu& gpu, const ReductionJob& job)
      : Scratch<Result>(gpu, job.groups.parts > 1 ? job.groups.lines * job.groups.parts : 0) {}

  // Finishes the job, once its first pass has been queued.
  void join(Gpu& gpu, ReductionJob job, const Reducer& reducer) const {
    const int64_t parts = job.groups.parts;
    if (parts == 1) return;
    job.groups = ThreadGroups::of(job.groups.lines, parts, true);
    job.in = reinterpret_cast<std::byte*>(this->data());
    job.along = Walk<1>::evenly(sizeof(Result));
    job.to_in = Walk<1>::evenly(parts * sizeof(Result));
    const Partials next(gpu, job);
    launch(gpu, reduce_lines<Reducer, Result>, job.groups.threads(), job, reducer, next.data());
    next.join(gpu, job, reducer);
  }
};

template <class In, class Reducer>
void reduce(Gpu& gpu, const ReductionJob& job, const Reducer& reducer) {
  const Partials<Reducer> partials(gpu, job);
  launch(gpu, reduce_lines<Reducer, In>, job.groups.threads(), job, reducer, partials.data());
  partials.join(gpu, job, reducer);
}

}  // namespace inlay::kernels::cuda
