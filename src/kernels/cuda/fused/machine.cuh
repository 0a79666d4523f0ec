// Runs a Code for a few elements at once. See Note [Interpreting on a GPU].
#pragma once

#include "kernels/cuda/fused/code.cuh"
#include "kernels/cuda/units.cuh"

namespace inlay::kernels::cuda {

// Word is uint32_t, or uint64_t for a program that has int64 or float64 in it.
template <class Word>
class Machine {
 public:
  static constexpr int units = vector_bytes / sizeof(Word);
  using Integer = std::make_signed_t<Word>;
  struct alignas(vector_bytes) Values {
    Word word[units];
  };

  template <class T>
  __device__ static T read(Word word) {
    if constexpr (std::is_same_v<T, float>) {
      return bit_cast<float>(static_cast<uint32_t>(word));
    } else if constexpr (std::is_same_v<T, double>) {
      return bit_cast<double>(static_cast<uint64_t>(word));
    } else {
      return static_cast<T>(static_cast<Integer>(word));
    }
  }
  // The element of type T that a word stands for.
  template <class T>
  __device__ static T element(Word word) {
    return convert<T>(read<std::conditional_t<std::is_integral_v<T>, Integer, Computed<T>>>(word));
  }
  // Calls f with a value of the dtype's element type, which is one that a word can stand for.
  template <class F>
  __device__ static void with_element_type(uint8_t dtype, const F& f) {
    with_type(static_cast<DType>(dtype), [&](auto tag) {
      using T = decltype(tag);
      if constexpr (sizeof(T) <= sizeof(Word) && !is_complex_v<T> && !is_storage_only_v<T>) f(tag);
    });
  }

  // Every position must be that of an element.
  __device__ Machine(const Code& code, const int64_t (&positions)[units]) : code_(code) {
#pragma unroll
    for (int k = 0; k < units; ++k) {
      outermost_[k] = positions[k];
#pragma unroll
      for (int axis = 0; axis < inner_axes; ++axis)
        index_[k][axis] = axis + 1 < code.rank ? static_cast<uint32_t>(code.size[axis].split_off(outermost_[k])) : 0;
    }
  }

  __device__ void locate(int operand, std::byte* (&addresses)[units]) const {
    const Code::Operand& of = code_.operands[operand];
#pragma unroll
    for (int k = 0; k < units; ++k) addresses[k] = of.data + outermost_[k] * of.stride[code_.rank - 1];
    if (code_.rank == 1) return;
#pragma unroll
    for (int k = 0; k < units; ++k) {
#pragma unroll
      for (int axis = 0; axis < inner_axes; ++axis) addresses[k] += index_[k][axis] * of.stride[axis];
    }
  }

  __device__ Values run() const {
    __shared__ Values slots[Code::max_slots][block_size];
    Values latest = {};
#pragma unroll 1
    for (int next = 0; next < code_.length; ++next) {
      const Instruction instruction = code_.instructions[next];
      const auto fetch = [&](uint8_t place) {
        if (place == Instruction::latest) return latest;
        if (place < Instruction::first_constant) return slots[place - Instruction::first_slot][threadIdx.x];
        return repeated(static_cast<Word>(code_.constants[place - Instruction::first_constant]));
      };
      if (instruction.kind == Step::Kind::input) {
        latest = load(instruction);
      } else if (instruction.kind == Step::Kind::cast) {
        latest = cast(instruction, fetch(instruction.from[0]));
      } else {
        latest = map(instruction, {fetch(instruction.from[0]), fetch(instruction.from[1]), fetch(instruction.from[2])});
      }
      if (instruction.to != Instruction::latest) slots[instruction.to - Instruction::first_slot][threadIdx.x] = latest;
    }
    return latest;
  }

 private:
  static constexpr int inner_axes = Code::max_axes - 1;
  static constexpr bool is_wide = sizeof(Word) == 8;
  struct Operands {
    Values a;
    Values b;
    Values c;
  };

  template <class T>
  __device__ static Word word_for(T x) {
    if constexpr (std::is_same_v<T, double>) {
      return bit_cast<uint64_t>(x);
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<Word>(static_cast<Integer>(x));
    } else {
      return bit_cast<uint32_t>(convert<float>(x));
    }
  }

  __device__ static Values repeated(Word word) {
    Values values;
#pragma unroll
    for (Word& each : values.word) each = word;
    return values;
  }

  // Calls f with a value of the type that the words hold.
  template <class F>
  __device__ static void with_held_type(Holds holds, const F& f) {
    if (holds == Holds::float32) {
      f(float{});
    } else if (holds == Holds::integer) {
      f(Integer{});
    } else if constexpr (is_wide) {
      f(double{});
    }
  }

  __device__ Values load(const Instruction& instruction) const {
    std::byte* addresses[units];
    locate(instruction.op_or_input, addresses);
    Values values = {};
    with_element_type(instruction.dtype, [&](auto tag) {
#pragma unroll
      for (int k = 0; k < units; ++k) values.word[k] = word_for(load_element<decltype(tag)>(addresses[k]));
    });
    return values;
  }

  __device__ static Values cast(const Instruction& instruction, Values values) {
    with_held_type(instruction.operands_hold, [&](auto held) {
      with_element_type(instruction.dtype, [&](auto tag) {
#pragma unroll
        for (Word& word : values.word) word = word_for(convert<decltype(tag)>(read<decltype(held)>(word)));
      });
    });
    return values;
  }

  template <class F, class T>
  __device__ static bool apply_if(Op op, const Operands& x, Values& result) {
    if constexpr (computes_in<F, T> && !F::takes_mask && !F::is_rare) {
      if (op != op_of<F>) return false;
#pragma unroll
      for (int k = 0; k < units; ++k)
        result.word[k] = word_for(apply<F>(read<T>(x.a.word[k]), read<T>(x.b.word[k]), read<T>(x.c.word[k])));
      return true;
    } else {
      return false;
    }
  }

  template <class T, class... F>
  __device__ static void apply_one_of(op::List<F...> /*functors*/, Op op, const Operands& x, Values& result) {
    (void)(apply_if<F, T>(op, x, result) || ...);
  }

  __device__ static Values map(const Instruction& instruction, const Operands& x) {
    const auto op = static_cast<Op>(instruction.op_or_input);
    Values result = {};
    if (op == op_of<op::Select>) {
#pragma unroll
      for (int k = 0; k < units; ++k) result.word[k] = x.a.word[k] != 0 ? x.b.word[k] : x.c.word[k];
      return result;
    }
    with_held_type(instruction.operands_hold,
                   [&](auto held) { apply_one_of<decltype(held)>(op::Functors{}, op, x, result); });
    if (instruction.operands_hold != Holds::integer) return result;
    // Integers were computed as wide as the word, and now wrap into their dtype.
    with_element_type(instruction.dtype, [&](auto tag) {
      if constexpr (std::is_integral_v<decltype(tag)>) {
#pragma unroll
        for (Word& word : result.word) word = word_for(element<decltype(tag)>(word));
      }
    });
    return result;
  }

  const Code& code_;
  int64_t outermost_[units];
  uint32_t index_[units][inner_axes];
};

}  // namespace inlay::kernels::cuda
