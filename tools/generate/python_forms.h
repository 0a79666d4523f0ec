// How an op of the table is called from Python.
#pragma once

#include "table.h"
#include "text.h"

namespace generate {

struct PythonForm {
  // "def sum(x: ArrayLike, axis: Axes | None = None, keepdims: bool = False) -> Tensor"
  std::string signature(bool as_method = false) const;
  // Whether its arguments are all arrays, which have no keywords.
  bool is_positional() const;
  std::string keyword(const Parameter& parameter) const;

  Op op;
  std::string module;  // ops, linalg, fft or nn; or in_place, whose functions serve only as methods
  // A struct of options is spread into its fields. Those that can only be given by name are marked as options.
  Parameters parameters;
  Lines arguments;  // one for each parameter of the op
  bool is_exported = false;
  bool is_method = false;
};

std::vector<PythonForm> python_forms(const Table& table);

// The structs that these forms give as results, each once.
std::vector<Struct> results_in(const Table& table, const std::vector<PythonForm>& forms, const std::string& module);

// The module's __all__.
Lines exported_names(const std::vector<PythonForm>& forms, const std::string& module);

std::string python_default(const Parameter& parameter);

inline const Lines python_modules = {"ops", "linalg", "fft", "nn", "in_place"};

}  // namespace generate
