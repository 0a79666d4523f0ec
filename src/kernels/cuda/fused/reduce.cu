// Reductions of a program's values. Each thread takes the elements that it would take from memory, in the same order,
// so the bits are the same.
#include "kernels/cuda/fused/compiled/layout.cuh"
#include "kernels/cuda/fused/kernels.h"
#include "kernels/cuda/fused/machine.cuh"
#include "kernels/cuda/reduction/lines.cuh"
#include "kernels/cuda/reduction/reducers.cuh"

namespace inlay::kernels::cuda {
namespace {

// One kernel serves every reducer, since each would otherwise need its own copy of all the functors.
template <class Reducer>
struct Option {
  using Result = typename Reducer::Result;

  bool is_chosen;
  Reducer reducer;
  Result* partials;
};

template <class... Reducers>
struct Options : Option<Reducers>... {};

template <class Reducer>
struct Running {
  typename Reducer::Result result;
};

template <class... Reducers>
struct AllRunning : Running<Reducers>... {};

template <class Word, class Reducer>
__device__ void add_if_chosen(const Option<Reducer>& option, Running<Reducer>& running,
                              const typename Machine<Word>::Values& values, int64_t index, int64_t step, int64_t end) {
  if (!option.is_chosen) return;
#pragma unroll
  for (int k = 0; k < Machine<Word>::units; ++k) {
    const auto value = Machine<Word>::template read<typename Reducer::Value>(values.word[k]);
    if (index + k * step < end) option.reducer.add(running.result, value, index + k * step);
  }
}

template <class Reducer>
__device__ void finish_if_chosen(const Option<Reducer>& option, Running<Reducer>& running, const ReductionJob& job,
                                 const ThreadGroups::Member& member) {
  if (option.is_chosen) finish_line(job, member, option.reducer, running.result, option.partials);
}

// The job's input is a row-major view of single bytes, so that an offset in it is a position.
template <class Word, class... Reducers>
__global__ void reduce_values(const __grid_constant__ ReductionJob job, const __grid_constant__ Code code,
                              const __grid_constant__ Options<Reducers...> options) {
  constexpr int units = Machine<Word>::units;
  const ThreadGroups::Member member = job.groups.member();
  const int64_t step = job.groups.size();
  const int64_t line = member.begin < member.end ? job.to_in.offset(member.line) : 0;
  AllRunning<Reducers...> running = {
      Running<Reducers>{static_cast<const Option<Reducers>&>(options).reducer.none()}...};
#pragma unroll 1
  for (int64_t i = member.begin + member.rank; i < member.end; i += units * step) {
    int64_t positions[units];
#pragma unroll
    for (int k = 0; k < units; ++k)
      positions[k] = line + job.along.offset(i + k * step < member.end ? i + k * step : i);
    const auto values = Machine<Word>(code, positions).run();
    (add_if_chosen<Word, Reducers>(options, running, values, i, step, member.end), ...);
  }
  (finish_if_chosen<Reducers>(options, running, job, member), ...);
}

template <class Word, class... Reducers, class Reducer>
void launch_among(Gpu& gpu, const ReductionJob& job, const Code& code, const Option<Reducer>& chosen) {
  Options<Reducers...> options = {};
  if constexpr ((std::is_same_v<Reducer, Reducers> || ...)) static_cast<Option<Reducer>&>(options) = chosen;
  launch(gpu, reduce_values<Word, Reducers...>, job.groups.threads(), job, code, options);
}

template <class Reducer>
void interpret(Gpu& gpu, const ReductionJob& job, const Assembled& assembled, const Option<Reducer>& chosen) {
  if (assembled.needs_wide_words) {
    launch_among<uint64_t, Summer<float>, Summer<double>, Summer<int64_t>, Seeker<float>, Seeker<double>,
                 Seeker<int64_t>>(gpu, job, assembled.code, chosen);
  } else {
    launch_among<uint32_t, Summer<float>, Summer<int64_t>, Seeker<float>, Seeker<int64_t>>(gpu, job, assembled.code,
                                                                                           chosen);
  }
}

template <class T>
bool is_plain_sum(const Summer<T>& summer) {
  return summer.count == nullptr && summer.divisor.high == 1;
}
template <class T>
bool is_plain_sum(const Seeker<T>& /*seeker*/) {
  return false;
}

template <class Reducer>
void reduce_program(Gpu& gpu, compiled::Cache& cache, const View& out, const Program& program,
                    const Assembled& assembled, const Reducer& reducer) {
  View positions = program.values;
  positions.dtype = uint8;
  const ReductionJob job = ReductionJob::of(out, positions, Order::logical);
  const Partials<Reducer> partials(gpu, job);
  std::optional<compiled::Plan> plan = compiled::plan_reduction(out, program, assembled.steps, job.groups);
  if (plan) {
    static_assert(sizeof reducer <= sizeof plan->arguments.reducer);
    memcpy(plan->arguments.reducer, &reducer, sizeof reducer);
    plan->arguments.partials = partials.data();
    plan->reducer = &typeid(Reducer);
    plan->form.is_plain_sum = is_plain_sum(reducer);
  }
  if (!plan || !cache.launch(*plan)) interpret(gpu, job, assembled, Option<Reducer>{true, reducer, partials.data()});
  partials.join(gpu, job, reducer);
}

// Calls f with a value of the type in which the program's values are reduced.
template <class F>
void with_reduced_type(const Program& program, const F& f) {
  with_type_of_kind<ordered>(program.values.dtype, [&]<class T>(T) { f(Reduced<T>{}); });
}

// Of a sum that is divided by a number, or by a count in the GPU's memory.
void sum_program(Gpu& gpu, compiled::Cache& cache, const View& out, const Program& program, const Assembled& assembled,
                 double divisor, const int64_t* count) {
  with_reduced_type(program, [&]<class T>(T) {
    reduce_program(gpu, cache, out, program, assembled, Summer<T>{out.dtype, Total<T>::Divisor::of(divisor), count});
  });
}

}  // namespace

bool CudaFused::sum(const View& out, const Program& program, double divisor) {
  const std::optional<Assembled> assembled = assemble(program.values, program, WhereClear::zero);
  if (assembled) sum_program(gpu_, compiled_, out, program, *assembled, divisor, nullptr);
  return assembled.has_value();
}

bool CudaFused::find_extreme(Extreme extreme, const View& out, const Program& program) {
  const std::optional<Assembled> assembled = assemble(program.values, program, WhereClear::zero);
  if (!assembled) return false;
  with_reduced_type(program, [&]<class T>(T) {
    reduce_program(gpu_, compiled_, out, program, *assembled,
                   Seeker<T>{out.dtype, seeks_largest(extreme), gives_position(extreme)});
  });
  return true;
}

bool CudaFused::masked_sum(const View& out, const Program& program, bool takes_mean) {
  Program mask = program;
  mask.value = program.mask;
  mask.mask = Program::no_mask;
  mask.values.dtype = bool_;
  const std::optional<Assembled> of_values = assemble(program.values, program, WhereClear::zero);
  const std::optional<Assembled> of_mask = assemble(mask.values, mask, WhereClear::zero);
  if (!of_values || !of_mask) return false;

  int64_t ones[max_rank];
  std::fill_n(ones, max_rank, 1);
  const Scratch<int64_t> count(gpu_, takes_mean ? 1 : 0);
  const View count_view{reinterpret_cast<std::byte*>(count.data()), int64, program.values.rank, ones, ones};
  if (takes_mean) sum_program(gpu_, compiled_, count_view, mask, *of_mask, 1, nullptr);
  sum_program(gpu_, compiled_, {out.data, out.dtype, program.values.rank, ones, ones}, program, *of_values, 1,
              count.data());
  return true;
}

}  // namespace inlay::kernels::cuda
