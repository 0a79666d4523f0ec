// Running sums, in a fixed order. A line that is cut into parts takes three passes: the parts' totals, their running
// sums, and the parts again. `out` may be `in`.
#include "kernels/cuda/reduction/kernels.h"
#include "kernels/cuda/reduction/thread_groups.cuh"
#include "kernels/cuda/reduction/total.cuh"
#include "kernels/cuda/units.cuh"

namespace inlay::kernels::cuda {
namespace {

struct Job {
  ThreadGroups groups;
  std::byte* in;
  std::byte* out;
  int64_t in_step;
  int64_t out_step;
  Walk<1> to_in;
  Walk<1> to_out;
};

// The elements of a line are numbers, or else the totals of another line's parts.
template <class Sum, class T>
__device__ void add_element(Sum& sum, const T& element) {
  if constexpr (std::is_same_v<T, Sum>) {
    sum.add(element);
  } else {
    sum.add(convert<typename Sum::Value>(element));
  }
}
template <class T, class Sum>
__device__ T as_element(const Sum& sum) {
  if constexpr (std::is_same_v<T, Sum>) {
    return sum;
  } else {
    return convert<T>(sum.value());
  }
}

// Sets through[thread] to the sum of `mine` over the members of the group up to that thread.
template <class Sum>
__device__ void scan_group(Sum* through, Sum mine, const ThreadGroups& groups, int rank) {
  const int thread = static_cast<int>(threadIdx.x);
  for (int distance = 1;; distance *= 2) {
    __syncthreads();
    through[thread] = mine;
    __syncthreads();
    if (distance == groups.size()) return;
    if (rank >= distance) mine.add(through[thread - distance * groups.spacing()]);
  }
}

// `totals` is [lines, parts]. With `totals_only`, each part's sum is stored there; else it holds their running sums.
template <class Sum, class T>
__global__ void scan_lines(const __grid_constant__ Job job, Sum* totals, bool totals_only) {
  const ThreadGroups& groups = job.groups;
  const ThreadGroups::Member member = groups.member();
  const bool active = member.line < groups.lines;
  std::byte* in = job.in + (active ? job.to_in.offset(member.line) : 0);
  std::byte* out = job.out + (active ? job.to_out.offset(member.line) : 0);
  Sum carry = {};
  if (active && !totals_only && member.part > 0) carry = totals[member.line * groups.parts + member.part - 1];

  __shared__ Sum through[block_size];
  const int thread = static_cast<int>(threadIdx.x);
  const int last_of_group = thread + (groups.size() - 1 - member.rank) * groups.spacing();
  const int64_t part_end = member.begin + groups.part_length;  // the same for the whole block, unlike member.end
  for (int64_t round = member.begin; round < part_end && round < groups.length;
       round += ThreadGroups::batch * groups.size()) {
    const int64_t first = round + member.rank * ThreadGroups::batch;
    T elements[ThreadGroups::batch] = {};
    for (int k = 0; k < ThreadGroups::batch; ++k)
      if (first + k < member.end) elements[k] = at<T>(in + (first + k) * job.in_step);
    Sum mine = {};
#pragma unroll
    for (int k = 0; k < ThreadGroups::batch; ++k) add_element(mine, elements[k]);
    scan_group(through, mine, groups, member.rank);

    Sum running = carry;
    if (member.rank > 0) running.add(through[thread - groups.spacing()]);
    carry.add(through[last_of_group]);
    if (totals_only) continue;
#pragma unroll
    for (int k = 0; k < ThreadGroups::batch; ++k) {
      add_element(running, elements[k]);
      if (first + k < member.end) at<T>(out + (first + k) * job.out_step) = as_element<T>(running);
    }
  }
  if (totals_only && active && member.rank == 0) totals[member.line * groups.parts + member.part] = carry;
}

template <class Sum, class T>
void scan(Gpu& gpu, const Job& job) {
  const int64_t lines = job.groups.lines;
  const int64_t parts = job.groups.parts;
  const Scratch<Sum> totals(gpu, parts > 1 ? lines * parts : 0);
  if (parts > 1) {
    launch(gpu, scan_lines<Sum, T>, job.groups.threads(), job, totals.data(), true);
    auto* data = reinterpret_cast<std::byte*>(totals.data());
    const Walk<1> to_line = Walk<1>::evenly(parts * sizeof(Sum));
    scan<Sum, Sum>(gpu, {ThreadGroups::of(lines, parts, true), data, data, sizeof(Sum), sizeof(Sum), to_line, to_line});
  }
  launch(gpu, scan_lines<Sum, T>, job.groups.threads(), job, totals.data(), false);
}

}  // namespace

void CudaReduction::cumsum(const View& out, const View& in, int axis) {
  if (out.numel() == 0) return;
  if (in.rank == 0) {
    gpu_.movement().copy(out, in);
    return;
  }
  int64_t line_shape[max_rank];
  for (int other = 0; other < in.rank; ++other) line_shape[other] = other == axis ? 1 : in.shape[other];
  const LinePlan lines(out, in, line_shape);
  const Job job = {.groups = lines.groups(in.shape[axis], in.strides[axis]),
                   .in = lines.first_in,
                   .out = lines.first_out,
                   .in_step = in.strides[axis] * in.width(),
                   .out_step = out.strides[axis] * out.width(),
                   .to_in = lines.to_in,
                   .to_out = lines.to_out};
  with_type_of_kind<integers | inexact>(in.dtype, [&]<class Given>(Given) {
    using T = std::conditional_t<std::is_integral_v<Given>, int64_t, Given>;  // the only integer that is ever given
    scan<Total<Reduced<T>>, T>(gpu_, job);
  });
}

}  // namespace inlay::kernels::cuda
