// A statement as its compiled kernel would run it. See Note [Compiling on a GPU].
#pragma once

#include <string>
#include <typeinfo>

#include "kernels/cuda/fused/compiled/arguments.h"
#include "kernels/lowering.h"

namespace inlay::kernels::cuda::compiled {

// The name of the one kernel in a source.
inline constexpr const char* kernel_name = "fused_statement";

struct Plan {
  // Plans that have the same key have the same source, which takes much longer to write.
  std::string key() const;
  std::string source() const;

  const LoweredSteps* steps = nullptr;      // the last gives the values
  const std::type_info* reducer = nullptr;  // none for a store
  Form form = {};
  Arguments arguments = {};
  int64_t blocks = 0;
};

// The operand that an input step reads. A masked store reads its output as input UINT8_MAX.
inline int operand_of(const Step& input) { return input.input == UINT8_MAX ? 0 : 1 + input.input; }

}  // namespace inlay::kernels::cuda::compiled
