// Debian and Ubuntu build asmjit for executables only. One of its files refers to `stderr` in a way that a shared
// library cannot, so that file's three functions are defined here, and the linker leaves it out.
#include <asmjit/core.h>

#include <cstdio>
#include <cstdlib>

const char* asmjit::DebugUtils::errorAsString(Error /*err*/) noexcept { return "an error in asmjit"; }

void asmjit::DebugUtils::debugOutput(const char* str) noexcept { std::fputs(str, stderr); }

void asmjit::DebugUtils::assertionFailed(const char* file, int line, const char* msg) noexcept {
  std::fprintf(stderr, "%s:%d: asmjit: %s\n", file, line, msg);
  std::abort();
}
