// Finds a formula that gives a column's value in every trial.
#pragma once

#include "check/shapes/survey.h"

namespace inlay::shapes {

// The column must have been sharpened.
std::optional<std::string> fit_formula(const Subject& subject, const Column& column);

}  // namespace inlay::shapes
