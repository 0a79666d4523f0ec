// Which sanitizer the library is being compiled for. g++ defines a macro for each; clang answers __has_feature.
#pragma once

#ifdef __has_feature
#define INLAY_HAS_FEATURE(name) __has_feature(name)
#else
#define INLAY_HAS_FEATURE(name) 0
#endif

namespace inlay::kernels {

#if defined(__SANITIZE_ADDRESS__) || INLAY_HAS_FEATURE(address_sanitizer)
inline constexpr bool under_address_sanitizer = true;
#else
inline constexpr bool under_address_sanitizer = false;
#endif

#if defined(__SANITIZE_THREAD__) || INLAY_HAS_FEATURE(thread_sanitizer)
inline constexpr bool under_thread_sanitizer = true;
#else
inline constexpr bool under_thread_sanitizer = false;
#endif

}  // namespace inlay::kernels
