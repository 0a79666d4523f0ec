// Ranges and random numbers.
#include "kernels/cpu/creation/kernels.h"
#include "kernels/cpu/parallel.h"
#include "kernels/cpu/targets.h"
#include "kernels/cpu/tile.h"
#include "kernels/sequence.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/creation/generate.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace inlay::kernels::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t batch = 64;  // groups

// Box and Muller's transform, in place, of uniform numbers on a grid of 2^-24.
HWY_INLINE void make_normal(float* first, float* second, int64_t count) {
  for (WholeVector<float> part{0}; part.at < count; part.at += lanes<float>) {
    const Vec<float> radius = hn::Sqrt(splat<float>(-2) * math::log(part.load(first) + splat<float>(0x1p-24)));
    const Vec<float> angle = part.load(second) * splat<float>(6.283185307179586);
    part.store(radius * math::sine_or_cosine<true>(angle), first);
    part.store(radius * math::sine_or_cosine<false>(angle), second);
  }
}

// The vector form of `generated`, for the sequences that take one 32-bit word for each element. It fills whole groups.
void draw_floats(const Sequence& sequence, int64_t first_group, int64_t groups, float* out) {
  const uint64_t seed = sequence.seed;
  const uint64_t stream = sequence.stream;
  const bool coin = sequence.kind == Sequence::Kind::bernoulli;
  const bool normal = sequence.kind == Sequence::Kind::normal;
  const int digits = coin || normal ? 24 : static_cast<int>(sequence.count);
  const float grid = std::ldexp(1.0F, -digits);
  const float heads = coin ? static_cast<float>(sequence.start) : 0;
  const double threshold = std::ceil(sequence.step * 0x1p32) - 0x1p31;
  for (int64_t done = 0; done < groups; done += batch) {
    const int64_t count = std::min(batch, groups - done);
    const int64_t padded = ceil_div(count, lanes<float>) * lanes<float>;
    uint32_t words[sequence_group][batch];
    float values[sequence_group][batch];
    for (int64_t i = 0; i < padded; ++i) {
      const RandomBlock block = philox(seed, stream, first_group + done + i);
      for (int k = 0; k < sequence_group; ++k) words[k][i] = block.word[k];
    }
    for (int k = 0; k < sequence_group; ++k) {
      for (int64_t i = 0; i < padded; ++i) {
        const auto uniform = static_cast<float>(static_cast<int32_t>(words[k][i] >> (32 - digits))) * grid;
        const float tossed = static_cast<int32_t>(words[k][i] ^ 0x80000000U) < threshold ? heads : 0;
        values[k][i] = coin ? tossed : uniform;
      }
    }
    for (int k = 0; normal && k < sequence_group; k += 2) make_normal(values[k], values[k + 1], padded);
    for (int64_t i = 0; i < count; ++i)
      for (int k = 0; k < sequence_group; ++k) out[(done + i) * sequence_group + k] = values[k][i];
  }
}

// The same for random integers, whose bits the compiler draws in vectors.
void draw_integers(const Sequence& sequence, int64_t first_group, int64_t groups, int64_t* out) {
  const Sequence local = sequence;  // which the stores below cannot change
  for (int64_t done = 0; done < groups; done += batch) {
    const int64_t count = std::min(batch, groups - done);
    const int64_t padded = ceil_div(count, lanes<float>) * lanes<float>;
    uint32_t high[sequence_group][batch];
    uint32_t low[sequence_group][batch];
    for (int64_t i = 0; i < padded; ++i) {
      const auto group = static_cast<uint64_t>(first_group + done + i);
      const RandomBlock high_block = philox(local.seed, local.stream, group);
      for (int k = 0; k < sequence_group; ++k) high[k][i] = high_block.word[k];
    }
    for (int64_t i = 0; i < padded; ++i) {
      const auto group = static_cast<uint64_t>(first_group + done + i);
      const RandomBlock low_block = philox(local.seed, local.stream, ~group);
      for (int k = 0; k < sequence_group; ++k) low[k][i] = low_block.word[k];
    }
    for (int64_t i = 0; i < count; ++i) {
      for (int k = 0; k < sequence_group; ++k)
        out[(done + i) * sequence_group + k] = random_integer(local, uint64_t{high[k][i]} << 32 | low[k][i]);
    }
  }
}

void count_integers(const Sequence& sequence, int64_t first_group, int64_t groups, int64_t* out) {
  const auto step = static_cast<uint64_t>(sequence.count);
  uint64_t next = static_cast<uint64_t>(sequence.first) + static_cast<uint64_t>(first_group * sequence_group) * step;
  for (int64_t i = 0; i < groups * sequence_group; ++i, next += step) out[i] = static_cast<int64_t>(next);
}

// Here a fused multiply-add is an instruction, not a call.
void count_reals(const Sequence& sequence, int64_t first_group, int64_t groups, double* out) {
  const Sequence local = sequence;  // which the stores below cannot change
  const int64_t first = first_group * sequence_group;
  const int64_t count = groups * sequence_group;
  if (local.kind == Sequence::Kind::real_range) {
    for (int64_t i = 0; i < count; ++i) out[i] = std::fma(static_cast<double>(first + i), local.step, local.start);
  } else {
    for (int64_t i = 0; i < count; ++i) out[i] = evenly_spaced_point(local, first + i);
  }
}

// Null without real vectors, where the shared form is as fast.
auto find_float_loop() -> decltype(&draw_floats) {
  return HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128 ? nullptr : draw_floats;
}

}  // namespace
}  // namespace inlay::kernels::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace inlay::kernels::cpu {
namespace {

HWY_EXPORT(count_integers);
HWY_EXPORT(count_reals);
HWY_EXPORT(draw_integers);
HWY_EXPORT(find_float_loop);

template <class T>
void draw_each(const Sequence& sequence, int64_t first_group, int64_t groups, T* out) {
  const Sequence local = sequence;  // which the stores below cannot change
  for (int64_t k = 0; k < groups; ++k) {
    T values[sequence_group];
    generated(local, first_group + k, values);
    std::copy_n(values, sequence_group, out + k * sequence_group);
  }
}

template <class T>
void generate_as(const View& out, const Sequence& sequence, void (*draw)(const Sequence&, int64_t, int64_t, T*)) {
  constexpr int64_t block = 1024;
  const auto fill = [&](int64_t begin, int64_t end) {
    T values[block];
    const Tile drawn{reinterpret_cast<std::byte*>(values), detail::dtype_of<T>(), 1, 0};
    for (int64_t at = begin; at < end; at += block) {
      const int64_t count = std::min(block, end - at);
      draw(sequence, at / sequence_group, ceil_div(count, sequence_group), values);
      move_tile({out.data + at * out.width(), out.dtype, 1, 0}, drawn, count, 1);
    }
  };
  parallel_for(out.numel(), 32, fill, block);
}

}  // namespace

void CpuCreation::generate(const View& out, const Sequence& sequence) {
  const bool fits_floats = sequence.count <= 24 && out.width() <= 4;
  const auto draw_floats = fits_floats ? HWY_DYNAMIC_DISPATCH(find_float_loop)() : nullptr;
  if (sequence.kind == Sequence::Kind::random_integers) {
    generate_as<int64_t>(out, sequence, [](const Sequence& s, int64_t first_group, int64_t groups, int64_t* to) {
      HWY_DYNAMIC_DISPATCH(draw_integers)(s, first_group, groups, to);
    });
  } else if (is_integer_sequence(sequence)) {
    generate_as<int64_t>(out, sequence, [](const Sequence& s, int64_t first_group, int64_t groups, int64_t* to) {
      HWY_DYNAMIC_DISPATCH(count_integers)(s, first_group, groups, to);
    });
  } else if (is_real_range(sequence)) {
    generate_as<double>(out, sequence, [](const Sequence& s, int64_t first_group, int64_t groups, double* to) {
      HWY_DYNAMIC_DISPATCH(count_reals)(s, first_group, groups, to);
    });
  } else if (draw_floats != nullptr) {
    generate_as(out, sequence, draw_floats);
  } else {
    generate_as(out, sequence, draw_each<double>);
  }
}

}  // namespace inlay::kernels::cpu
#endif
