// Taking text apart, and laying it out.
#pragma once

#include <fmt/core.h>

#include <string>
#include <utility>
#include <vector>

namespace generate {

using Lines = std::vector<std::string>;

std::string trimmed(const std::string& text);
// At each separator that is outside all brackets. The parts are trimmed, and empty ones dropped.
Lines split(const std::string& text, const std::string& separator);
std::string joined(const Lines& items, const std::string& separator = ", ");
// Whether the C++ code has this identifier.
bool mentions(const std::string& code, const std::string& name);

// Lines that start with the prefix, and are at most 120 columns wide.
std::string paragraph(const std::string& prefix, const std::string& text);
// `start`, the items and `end`, broken after commas where it would be wider.
std::string wrapped(const std::string& start, const Lines& items, const std::string& end);

}  // namespace generate
