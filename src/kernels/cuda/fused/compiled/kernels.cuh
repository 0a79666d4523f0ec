// The kernels that NVRTC compiles, around a generated Statement. See Note [Compiling on a GPU]. A Statement has:
//
//   form                              its Form
//   Inputs load(place, ahead)         a unit of each input
//   value(inputs, lane, arguments)    the value for one element of those units
#pragma once

#include "kernels/cuda/fused/compiled/arguments.h"
#include "kernels/cuda/reduction/reducers.cuh"

namespace inlay::kernels::cuda::compiled {

// See Note [Bool bytes].
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

template <class T, int V>
struct alignas(V * sizeof(T)) Unit {
  __device__ T operator[](int lane) const { return convert<T>(element[lane]); }

  Stored<T> element[V];
};

template <class T>
__device__ T constant(const Arguments& arguments, int place) {
  Stored<T> value;
  memcpy(&value, &arguments.constants[place], sizeof value);
  return convert<T>(value);
}

// Returns the remainder, and leaves the quotient in `n`.
__device__ inline uint32_t split_off(const Division& by, uint32_t& n) {
  const uint32_t dividend = n;
  n = (__umulhi(dividend, by.magic) + dividend) >> by.shift;
  return dividend - n * by.divisor;
}

template <int Rank>
__device__ int32_t offset_of(const Axes& axes, int operand, uint32_t position) {
  int32_t offset = 0;
#pragma unroll
  for (int axis = 0; axis < Rank; ++axis) {
    const uint32_t index = axis + 1 < Rank ? split_off(axes.size[axis], position) : position;
    offset += static_cast<int32_t>(index) * axes.stride[operand][axis];
  }
  return offset;
}

// Hides how an address was made. Else the compiler regroups the sum of it and a constant, and does it all anew for
// each.
__device__ inline std::byte* opaque(std::byte* address) {
#ifdef __CUDA_ARCH__
  asm("" : "+l"(address));
  __builtin_assume(__isGlobal(address));
#endif
  return address;
}

// One element of a line, in every operand. It reaches those that are `ahead` of it by a number that the compiler knows,
// which costs a dense operand nothing.
template <class Statement>
class Place {
 public:
  static constexpr int vector = Statement::form.vector;

  __device__ Place(const Arguments& arguments, uint32_t line, uint32_t index) : along_(arguments.along), index_(index) {
    find_starts<0>(arguments, line);
  }

  template <int Operand, class T>
  __device__ std::byte* address(uint32_t ahead) const {
    constexpr Spacing spacing = Statement::form.spacing[Operand];
    if (spacing == Spacing::repeated) return starts_[Operand];
    if (spacing == Spacing::dense) return starts_[Operand] + ahead * sizeof(T);
    return starts_[Operand] +
           offset_of<Statement::form.along_rank>(along_, Operand, index_ + ahead) * int64_t{sizeof(T)};
  }

  template <int Operand, class T>
  __device__ Unit<T, vector> load(uint32_t ahead) const {
    const std::byte* from = address<Operand, T>(ahead);
    if constexpr (Statement::form.spacing[Operand] == Spacing::repeated) {
      Unit<T, vector> unit;
      for (Stored<T>& element : unit.element) element = *reinterpret_cast<const Stored<T>*>(from);
      return unit;
    } else {
      return *reinterpret_cast<const Unit<T, vector>*>(from);
    }
  }

 private:
  template <int Operand>
  __device__ void find_starts(const Arguments& arguments, uint32_t line) {
    constexpr bool is_dense = Statement::form.spacing[Operand] == Spacing::dense;
    constexpr int64_t width = Statement::form.width[Operand];
    const int32_t offset = offset_of<Statement::form.across_rank>(arguments.across, Operand, line);
    starts_[Operand] = opaque(arguments.data[Operand] + (offset + static_cast<int32_t>(is_dense ? index_ : 0)) * width);
    if constexpr (Operand + 1 < max_operands) find_starts<Operand + 1>(arguments, line);
  }

  const Axes& along_;
  uint32_t index_;
  std::byte* starts_[max_operands];  // of the element if the operand is dense, and else of the line
};

// Every load comes before the first store, since the compiler must assume that the output is an input.
template <class Statement, class Out>
__device__ void store_values(const Arguments& arguments) {
  constexpr int shift = Statement::form.shift;
  constexpr int vector = Statement::form.vector;
  constexpr int units = Statement::form.units;
  constexpr uint32_t step = vector << shift;

  uint32_t line = (blockIdx.x * block_size + threadIdx.x) >> shift;
  uint32_t part = 0;
  if constexpr (Statement::form.across_rank == 0) {
    part = line;
    line = 0;
  } else if constexpr (Statement::form.has_parts) {
    part = split_off(arguments.parts, line);
  }
  const uint32_t first = part * units * step + threadIdx.x % (1U << shift) * vector;
  if (line >= arguments.lines || first >= arguments.length) return;
  const uint32_t left = arguments.length - first;

  const Place<Statement> place(arguments, line, first);
  typename Statement::Inputs inputs[units];
#pragma unroll
  for (int k = 0; k < units; ++k) {
    if (k > 0 && k * step >= left) break;
    inputs[k] = Statement::load(place, k * step);
  }
#pragma unroll
  for (int k = 0; k < units; ++k) {
    if (k > 0 && k * step >= left) return;
    Unit<Out, vector> unit;
#pragma unroll
    for (int lane = 0; lane < vector; ++lane)
      unit.element[lane] = convert<Out>(Statement::value(inputs[k], lane, arguments));
    *reinterpret_cast<Unit<Out, vector>*>(place.template address<0, Out>(k * step)) = unit;
  }
}

// A thread's share of a reduction. It stands for several members of a ThreadGroups group, which are its own group's
// size apart, and keeps a result for each. So every sum is taken in the order of reduce_lines.
template <class Statement, class Reducer>
class Share {
 public:
  using Value = typename Reducer::Value;
  using Result = typename Reducer::Result;
  static constexpr int members = Statement::form.units;
  static constexpr uint32_t step = 1U << Statement::form.shift;
  static constexpr int batch = 8;

  __device__ Share(const Arguments& arguments, const Reducer& reducer, uint32_t line)
      : arguments_(arguments), reducer_(reducer), line_(line) {
#pragma unroll
    for (int k = 0; k < members; ++k) results_[k] = reducer.none();
  }

  __device__ Result reduce(uint32_t index, uint32_t end) {
#pragma unroll 1
    while (index + (batch - 1) * step < end && add_batch(index)) index += batch * step;
#pragma unroll 1
    for (; index < end; index += members * step) {
      const Place<Statement> place(arguments_, line_, index);
#pragma unroll
      for (int k = 0; k < members; ++k)
        if (index + k * step < end) reducer_.add(results_[k], value(place, k), index + k * step);
    }
#pragma unroll
    for (int half = members / 2; half > 0; half /= 2) {
#pragma unroll
      for (int k = 0; k < half; ++k) results_[k].add(results_[k + half]);
    }
    return results_[0];
  }

 private:
  __device__ Value value(const Place<Statement>& place, int k) const {
    return convert<Value>(Statement::value(Statement::load(place, k * step), 0, arguments_));
  }

  // Adds nothing if one of the values is huge. That spares a sum of floats a choice at each element.
  __device__ bool add_batch(uint32_t index) {
    const Place<Statement> place(arguments_, line_, index);
    Value values[batch];
#pragma unroll
    for (int k = 0; k < batch; ++k) values[k] = value(place, k);
    if constexpr (std::is_same_v<Result, Total<Value>> && std::is_floating_point_v<Value>) {
      bool are_ordinary = true;
#pragma unroll
      for (int k = 0; k < batch; ++k) are_ordinary &= std::fabs(values[k]) < Result::huge;
      if (!are_ordinary) return false;
#pragma unroll
      for (int k = 0; k < batch; ++k) results_[k % members].ordinary.add(values[k]);
    } else {
#pragma unroll
      for (int k = 0; k < batch; ++k) reducer_.add(results_[k % members], values[k], index + k * step);
    }
    return true;
  }

  const Arguments& arguments_;
  const Reducer& reducer_;
  uint32_t line_;
  Result results_[members];
};

template <class Statement, class Reducer>
__device__ Reducer reducer_of(const Arguments& arguments) {
  Reducer reducer;
  memcpy(&reducer, arguments.reducer, sizeof reducer);
  // It has these values already, but now the compiler knows them.
  reducer.out_type = Statement::form.out_type;
  if constexpr (Statement::form.is_plain_sum) reducer = {Statement::form.out_type, {1, 0}};
  return reducer;
}

// ThreadGroups::member and finish_line, for a group whose size is known.
template <class Statement, class Reducer>
__device__ void reduce_values(const Arguments& arguments) {
  using Result = typename Reducer::Result;
  constexpr int shift = Statement::form.shift;
  constexpr uint32_t size = 1U << shift;
  constexpr uint32_t groups = block_size >> shift;
  constexpr bool is_along = Statement::form.is_along;
  constexpr bool has_parts = Statement::form.has_parts;

  const uint32_t thread = threadIdx.x;
  const uint32_t rank = is_along ? thread % size : thread / groups;
  uint32_t block = blockIdx.x;
  const uint32_t part = has_parts ? split_off(arguments.parts, block) : 0;
  const uint32_t line = block * groups + (is_along ? thread / size : thread % groups);
  const uint32_t begin = part * arguments.part_length;
  const bool is_last = !has_parts || begin + arguments.part_length > arguments.length;
  const uint32_t end = is_last ? arguments.length : begin + arguments.part_length;

  const Reducer reducer = reducer_of<Statement, Reducer>(arguments);
  const bool has_line = line < arguments.lines;
  Result result = Share<Statement, Reducer>(arguments, reducer, line).reduce(begin + rank, has_line ? end : 0);

  __shared__ Result results[block_size];
#pragma unroll
  for (uint32_t half = size / 2; half > 0; half /= 2) {
    if (rank >= half && rank < 2 * half) results[thread] = result;
    __syncthreads();
    if (rank < half) result.add(results[thread + half * (is_along ? 1 : groups)]);
  }
  if (rank != 0 || !has_line) return;
  if constexpr (has_parts) {
    static_cast<Result*>(arguments.partials)[line * arguments.parts.divisor + part] = result;
  } else {
    constexpr int64_t width = Statement::form.width[0];
    reducer.store(result,
                  arguments.data[0] + offset_of<Statement::form.across_rank>(arguments.across, 0, line) * width);
  }
}

}  // namespace inlay::kernels::cuda::compiled
