// Tells an op's error in names: each number in its message is fitted to a formula, as a size of a result is.
#pragma once

#include "check/shapes/subject.h"

namespace inlay::shapes {

// Throws the error that the function has at its base. The subject must have been surveyed.
[[noreturn]] void throw_in_names(Subject& subject);

}  // namespace inlay::shapes
