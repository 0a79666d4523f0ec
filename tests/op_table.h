// The table of op cases. Every op has a row, in its entry or in its family's op_cases.cpp, and op_table_test.cpp holds
// each row to its values in every floating dtype, gradcheck at both orders, odd layouts, empty inputs, its errors, the
// meta device, and the CPU's answer. transforms/table_test.cpp holds it to jvp and vmap.
#pragma once

#include <optional>

#include "testing.h"

namespace testing {

using Tensors = std::vector<inlay::Tensor>;

struct OpCase {
  std::string name;
  // It may write to its inputs.
  inlay::Tensor (*run)(const Tensors& x);
  // Floating inputs are cast to the dtype under test, and must keep clear of kinks. Bools and integers stay as they
  // are.
  std::vector<inlay::Literal> inputs;
  // Worked out without inlay, to 6 digits.
  inlay::Literal expected;
  // The result's shape when each input that has the first one's leading size gets a leading size of 0. Nothing if
  // that must be refused.
  std::optional<inlay::Shape> when_empty;
  // Inputs that must be refused, and what the message says.
  std::vector<inlay::Literal> bad_inputs = {};
  std::vector<std::string> bad_message = {};
  bool takes_complex = false;
  bool shape_needs_data = false;  // so the meta device must refuse it
  bool bad_needs_data = false;    // so the meta device cannot see the error
  // Its method and its in-place form, which must give the same.
  std::vector<inlay::Tensor (*)(const Tensors& x)> other_forms = {};
};

std::vector<OpCase>& op_table();

// A static one adds rows to the table.
struct OpRows {
  OpRows(std::initializer_list<OpCase> rows) { op_table().insert(op_table().end(), rows); }
};

// Floating literals in that dtype, with made-up imaginary parts if it is complex.
Tensors inputs_of(const std::vector<inlay::Literal>& literals, inlay::DType dtype, inlay::Device where = device());
// Checks that `check` throws for no row.
void for_each_row(const std::function<void(const OpCase&)>& check);

// What is wrong with the row's gradients; empty if nothing.
std::string gradient_fault(const OpCase& row, inlay::DType dtype);

}  // namespace testing
