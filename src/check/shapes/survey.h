// Which sizes the function is tried at. A line is the points that differ from the base in one name.
#pragma once

#include "check/shapes/subject.h"

namespace inlay::shapes {

// One number in the outcome of a trial, such as a size of a result; nothing if the trial does not have it.
using Column = std::function<std::optional<int64_t>(const Trial&)>;

struct OnLine {
  int64_t size;
  int64_t value;
};

// Tries each line, at every small size and at ever larger ones, and then points that are scattered in all names.
void survey(Subject& subject);
// Finds just where on each line the column starts and ends, and where its first two steps and its last one are.
void sharpen(Subject& subject, const Column& column);

// In order of size, where the column has a value.
std::vector<OnLine> line_of(const Subject& subject, size_t place, const Column& column);
// The sizes at which the value differs from the one before.
std::vector<int64_t> sizes_at_steps(const std::vector<OnLine>& line);

}  // namespace inlay::shapes
