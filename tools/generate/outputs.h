// The files that are made from the table, by their paths within the output folder.
#pragma once

#include "table.h"
#include "text.h"

namespace generate {

using Files = std::map<std::string, std::string>;

// The public declarations for Tensor.
void add_headers(Files& files, const Table& table);
// The functions, methods and operators that they declare.
void add_entry_points(Files& files, const Table& table);
// The declarations of the ops' own code, that code where the table has it, and the list of functors.
void add_bodies(Files& files, const Table& table);
// The first two for Sharded.
void add_sharded(Files& files, const Table& table);
// The functions and methods of the Python package, and their type stubs.
void add_python_bindings(Files& files, const Table& table);
void add_python_stubs(Files& files, const Table& table);
// The reference, and the rows for the tests.
void add_reference(Files& files, const Table& table);
void add_test_rows(Files& files, const Table& table);

inline std::vector<Op> all_ops(const Table& table) {
  std::vector<Op> ops;
  for (const Subject& subject : table) ops.insert(ops.end(), subject.ops.begin(), subject.ops.end());
  return ops;
}

// Whether the op's operator has a compound assignment, as + has +=.
bool is_logical(const Op& op);  // whether its operator is &&, || or !
bool has_compound_assignment(const Op& op);
// "ordering" or "equality" for a comparison operator, and else empty.
std::string role_of_operator(const Op& op);

// A file's opening comment.
inline std::string banner(const std::string& about) {
  return paragraph("//", about) + "// Generated from the op table.\n";
}
// The instances of a function template take their visibility from its definition, and not from its declaration.
inline std::string visible(const std::string& text) {
  return "#pragma GCC visibility push(default)\n" + text + "#pragma GCC visibility pop\n";
}
// The text in namespace inlay, and exported.
inline std::string exported(const std::string& text, const std::string& space = {}) {
  const std::string name = space.empty() ? "inlay" : "inlay::" + space;
  return visible(fmt::format("namespace {0} {{\n{1}\n}}  // namespace {0}\n", name, text));
}

}  // namespace generate
