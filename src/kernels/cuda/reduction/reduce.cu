// Sums and extremes over any axes. A line that is cut into parts is finished by a second pass over their results.
#include "kernels/cuda/reduction/teams.cuh"
#include "kernels/cuda/units.cuh"

namespace inlay::kernels::cuda {
namespace {

template <class T>
struct Total {
  __device__ static Total none() { return {}; }
  template <class In>
  __device__ static Total of(In x, int64_t /*index*/, Reduction /*reduction*/) {
    return {convert<T>(x)};
  }
  __device__ void add(const Total& other) { value = op::Add::apply(value, other.value); }
  __device__ void store(std::byte* to, DType type, Reduction /*reduction*/) const { store_as(to, type, value); }

  T value;
};

// The first of the greatest. For a minimum the order of the values is reversed on the way in and out.
template <class T>
struct Best {
  __device__ static T ordered(T x, Reduction reduction) {
    if (reduction == Reduction::max || reduction == Reduction::argmax) return x;
    return std::is_integral_v<T> ? -1 - x : -x;
  }
  __device__ static Best none() {
    return {std::is_integral_v<T> ? static_cast<T>(INT64_MIN) : convert<T>(-INFINITY), INT64_MAX};
  }
  template <class In>
  __device__ static Best of(In x, int64_t index, Reduction reduction) {
    return {ordered(convert<T>(x), reduction), index};
  }
  __device__ void add(const Best& other) {
    const bool earlier = other.index < index;
    const bool wins = op::is_nan(other.value) ? earlier || !op::is_nan(value)
                                              : other.value > value || (other.value == value && earlier);
    if (wins) *this = other;
  }
  __device__ void store(std::byte* to, DType type, Reduction reduction) const {
    if (reduction == Reduction::argmax || reduction == Reduction::argmin) {
      at<int64_t>(to) = index;
    } else {
      store_as(to, type, ordered(value, reduction));
    }
  }

  T value;
  int64_t index;
};

struct Job {
  Teams teams;
  Reduction reduction;
  DType out_type;
  std::byte *in, *out;
  Walk<1> to_in, to_out, along;
};

// Leaves the results of the parts in `partials`, [lines, parts], if there are several.
template <class Result, class In>
__global__ void reduce_lines(const __grid_constant__ Job job, Result* partials) {
  const Teams& teams = job.teams;
  const Teams::Member member = teams.member();
  std::byte* line = job.in + (member.begin < member.end ? job.to_in.offset(member.line) : 0);
  Result result = Result::none();
  const auto add = [&](const In& x, int64_t index) {
    if constexpr (std::is_same_v<In, Result>) {
      result.add(x);
    } else {
      result.add(Result::of(x, index, job.reduction));
    }
  };

  int64_t i = member.begin + member.rank;
  if (job.along.rank == 1) {
    const int64_t step = job.along.stride[0][0], jump = step * teams.size();
    for (; i + (Teams::batch - 1) * teams.size() < member.end; i += Teams::batch * teams.size()) {
      In batch[Teams::batch];
      for (int k = 0; k < Teams::batch; ++k) batch[k] = at<In>(line + i * step + k * jump);
      for (int k = 0; k < Teams::batch; ++k) add(batch[k], i + k * teams.size());
    }
  }
#pragma unroll 1
  for (; i < member.end; i += in_flight * teams.size()) {
    In batch[in_flight] = {};
    for (int k = 0; k < in_flight; ++k)
      if (i + k * teams.size() < member.end) batch[k] = at<In>(line + job.along.offset(i + k * teams.size()));
    for (int k = 0; k < in_flight; ++k)
      if (i + k * teams.size() < member.end) add(batch[k], i + k * teams.size());
  }

  __shared__ Result results[block_size];
  for (int half = teams.size() / 2; half > 0; half /= 2) {
    if (member.rank >= half && member.rank < 2 * half) results[threadIdx.x] = result;
    __syncthreads();
    if (member.rank < half) result.add(results[threadIdx.x + half * teams.spacing()]);
  }
  if (member.rank != 0 || member.line >= teams.lines) return;
  if (teams.parts > 1) {
    partials[member.line * teams.parts + member.part] = result;
  } else {
    result.store(job.out + job.to_out.offset(member.line), job.out_type, job.reduction);
  }
}

template <class Result, class In>
void run(CudaBackend& gpu, Job job) {
  const int64_t lines = job.teams.lines, parts = job.teams.parts;
  const Scratch<Result> partials(gpu, parts > 1 ? lines * parts : 0);
  launch(gpu, reduce_lines<Result, In>, job.teams.threads(), job, partials.data());
  if (parts == 1) return;
  job.teams = Teams::of(lines, parts, true);
  job.in = reinterpret_cast<std::byte*>(partials.data());
  job.to_in.rank = job.along.rank = 1;
  job.along.stride[0][0] = sizeof(Result);
  job.to_in.stride[0][0] = parts * job.along.stride[0][0];
  run<Result, Result>(gpu, job);
}

}  // namespace

void CudaBackend::reduce(Reduction reduction, const View& out, const View& in) {
  if (out.numel() == 0) return;
  int64_t reduced_shape[max_rank];
  for (int axis = 0; axis < in.rank; ++axis) reduced_shape[axis] = out.shape[axis] == 1 ? in.shape[axis] : 1;
  const View reduced = {in.data, in.dtype, in.rank, reduced_shape, in.strides};
  const bool gives_index = reduction == Reduction::argmax || reduction == Reduction::argmin;
  const Loop<1> along = plan_loop<1>({&reduced}, gives_index ? Order::logical : Order::memory);
  const LinePlan lines(out, in, out.shape);
  const Job job = {lines.teams(along.count, along.stride[0][0]),
                   reduction,
                   out.dtype,
                   lines.first_in + along.start[0] * in.width(),
                   lines.first_out,
                   lines.to_in,
                   lines.to_out,
                   Walk<1>::over(along, {in.width()})};
  with_type_of_kind<all_kinds>(in.dtype, [&]<class T>(T) {
    if (reduction == Reduction::sum) return run<Total<WideSum<T>>, T>(*this, job);
    if constexpr (!is_complex_v<T>) run<Best<WideSum<T>>, T>(*this, job);
  });
}

}  // namespace inlay::kernels::cuda
