// How the table's types are spelled in C++.
#pragma once

#include "table.h"
#include "text.h"

namespace generate {

// As a field or a result.
std::string value_type(const std::string& type);
// An op's result, as it is named outside the op's namespace.
std::string result_type(const Op& op);
// As the op's own code takes it.
std::string body_type(const std::string& type);
// As a user passes it.
std::string public_type(const Parameter& parameter);
// The same to a method or function of Sharded.
std::string sharded_type(const Parameter& parameter);

// Whether it is a struct of options, which a user fills in by name.
bool is_struct(const std::string& type);

// "type name" for each.
Lines declared(const Parameters& parameters, std::string (*spelling)(const Parameter&));
Lines names_of(const Parameters& parameters);

}  // namespace generate
