// The compiler's messages, cut down to what helps.
#pragma once

#include <string>

namespace inlay::tool {

// Leaves out the lists of candidates and the later errors, says what to write for the usual slips with tensors, and
// names `log` as the place of the whole text if anything of use was left out.
std::string shortened(const std::string& messages, const std::string& log);

// g++ compiles that, with a warning if asked, and the program then prints nonsense.
bool passes_a_tensor_to_printf(const std::string& messages);

}  // namespace inlay::tool
