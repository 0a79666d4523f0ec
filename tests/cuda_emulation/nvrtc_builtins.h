// What NVRTC knows without any header, for the host's compiler. It starts each source that the stand-in compiles.
#pragma once

// NOLINTBEGIN: the names are CUDA's, and the sanitizer's

namespace emulation {
// The way back into the emulation's module, whose symbols are hidden.
struct Hooks {
  unsigned (*thread)();
  unsigned (*block)();
  void (*barrier)();
  void (*check)(const void* address, unsigned long bytes, bool write);
};
// What the stand-in needs to know of a compiled file.
struct Loaded {
  void (*run)(const void* arguments);
  unsigned long argument_bytes;
  const void* start;
  const void* zeroed;
  const void* end;
};
}  // namespace emulation

#ifdef EMULATION_COMPILES

#define __host__
#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(threads)
#define __shared__ static
#define threadIdx (emulation::Index{emulation::thread()})
#define blockIdx (emulation::Index{emulation::block()})
#define memcpy __builtin_memcpy
#define UNCHECKED [[gnu::no_sanitize_address]]

extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], __bss_start[], _end[];

namespace emulation {

struct Index {
  unsigned x;
};
static Hooks hooks;
UNCHECKED static unsigned thread() { return hooks.thread(); }
UNCHECKED static unsigned block() { return hooks.block(); }

template <auto Kernel, class Arguments>
UNCHECKED void describe(void (*)(Arguments), const Hooks& given, Loaded& loaded) {
  hooks = given;
  loaded = {[](const void* arguments) { Kernel(*static_cast<const Arguments*>(arguments)); }, sizeof(Arguments),
            __ehdr_start, __bss_start, _end};
}

}  // namespace emulation

UNCHECKED inline void __syncthreads() { emulation::hooks.barrier(); }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long>(a) * b >> 32; }

// clang-format off
#define CHECKS(name, parameters, bytes) \
  extern "C" UNCHECKED void __asan_load##name##_noabort parameters { emulation::hooks.check(at, bytes, false); } \
  extern "C" UNCHECKED void __asan_store##name##_noabort parameters { emulation::hooks.check(at, bytes, true); }
CHECKS(1, (void* at), 1) CHECKS(2, (void* at), 2) CHECKS(4, (void* at), 4) CHECKS(8, (void* at), 8)
CHECKS(16, (void* at), 16) CHECKS(N, (void* at, long bytes), bytes)

#define UNARY(name) extern "C" double name(double) noexcept; inline float name(float x) { return __builtin_##name##f(x); }
#define BINARY(name) extern "C" double name(double, double) noexcept; inline float name(float x, float y) { return __builtin_##name##f(x, y); }
UNARY(ceil) UNARY(cos) UNARY(cosh) UNARY(erf) UNARY(erfc) UNARY(exp) UNARY(fabs) UNARY(floor) UNARY(log) UNARY(log1p)
UNARY(nearbyint) UNARY(sin) UNARY(sinh) UNARY(sqrt) UNARY(tanh) UNARY(trunc)
BINARY(atan2) BINARY(copysign) BINARY(fmax) BINARY(hypot) BINARY(pow)
extern "C" double fma(double, double, double) noexcept;
inline float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
template <class T> bool isfinite(T x) { return __builtin_isfinite(x); }
template <class T> bool isinf(T x) { return __builtin_isinf(x); }
// clang-format on

#endif

// NOLINTEND
