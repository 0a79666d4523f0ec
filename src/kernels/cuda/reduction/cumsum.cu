// Running sums, in a fixed order. A line that is cut into parts takes three passes: the parts' totals, their running
// sums, and the parts again. `out` may be `in`.
#include "kernels/cuda/reduction/teams.cuh"
#include "kernels/cuda/units.cuh"

namespace inlay::kernels::cuda {
namespace {

struct Job {
  Teams teams;
  std::byte *in, *out;
  int64_t in_step, out_step;
  Walk<1> to_in, to_out;
};

// `totals` is [lines, parts]. With `totals_only`, each part's sum is stored there; else it holds their running sums.
template <class T>
__global__ void scan_lines(const __grid_constant__ Job job, WideSum<T>* totals, bool totals_only) {
  using Sum = WideSum<T>;
  const Teams& teams = job.teams;
  const Teams::Member member = teams.member();
  const bool active = member.line < teams.lines;
  std::byte* in = job.in + (active ? job.to_in.offset(member.line) : 0);
  std::byte* out = job.out + (active ? job.to_out.offset(member.line) : 0);
  Sum carry = active && !totals_only && member.part > 0 ? totals[member.line * teams.parts + member.part - 1] : Sum{};

  __shared__ Sum through[block_size];
  const int thread = static_cast<int>(threadIdx.x);
  const int64_t part_end = member.begin + teams.part_length;  // the same for the whole block, unlike member.end
  for (int64_t round = member.begin; round < part_end && round < teams.length; round += Teams::batch * teams.size()) {
    const int64_t first = round + member.rank * Teams::batch;
    Sum sums[Teams::batch];
    for (int k = 0; k < Teams::batch; ++k)
      sums[k] = first + k < member.end ? convert<Sum>(at<T>(in + (first + k) * job.in_step)) : Sum{};
    for (int k = 1; k < Teams::batch; ++k) sums[k] = op::Add::apply(sums[k - 1], sums[k]);

    Sum mine = sums[Teams::batch - 1];
    for (int distance = 1;; distance *= 2) {
      __syncthreads();
      through[thread] = mine;
      __syncthreads();
      if (distance == teams.size()) break;
      if (member.rank >= distance) mine = op::Add::apply(through[thread - distance * teams.spacing()], mine);
    }
    const Sum before = member.rank == 0 ? carry : op::Add::apply(carry, through[thread - teams.spacing()]);
    carry = op::Add::apply(carry, through[thread + (teams.size() - 1 - member.rank) * teams.spacing()]);
    for (int k = 0; k < Teams::batch; ++k)
      if (!totals_only && first + k < member.end)
        at<T>(out + (first + k) * job.out_step) = convert<T>(op::Add::apply(before, sums[k]));
  }
  if (totals_only && active && member.rank == 0) totals[member.line * teams.parts + member.part] = carry;
}

}  // namespace

void CudaBackend::cumsum(const View& out, const View& in, int axis) {
  if (out.numel() == 0) return;
  if (in.rank == 0) return copy(out, in);
  int64_t line_shape[max_rank];
  for (int other = 0; other < in.rank; ++other) line_shape[other] = other == axis ? 1 : in.shape[other];
  const LinePlan lines(out, in, line_shape);
  const Job job = {lines.teams(in.shape[axis], in.strides[axis]),
                   lines.first_in,
                   lines.first_out,
                   in.strides[axis] * in.width(),
                   out.strides[axis] * out.width(),
                   lines.to_in,
                   lines.to_out};
  with_type_of_kind<integers | inexact>(in.dtype, [&]<class Given>(Given) {
    using T = std::conditional_t<std::is_integral_v<Given>, int64_t, Given>;  // the only integer that is ever given
    const int64_t parts = job.teams.parts, shape[] = {job.teams.lines, parts}, strides[] = {parts, 1};
    const Scratch<WideSum<T>> totals(*this, parts > 1 ? job.teams.lines * parts : 0);
    if (parts > 1) {
      launch(*this, scan_lines<T>, job.teams.threads(), job, totals.data(), true);
      const DType wide = is_complex(in.dtype) ? complex128 : is_floating_point(in.dtype) ? float64 : int64;
      const View view = {reinterpret_cast<std::byte*>(totals.data()), wide, 2, shape, strides};
      cumsum(view, view, 1);
    }
    launch(*this, scan_lines<T>, job.teams.threads(), job, totals.data(), false);
  });
}

}  // namespace inlay::kernels::cuda
