// The op table, as read from src/table/*.ops. docs/architecture.md describes its format.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace generate {

struct Parameter {
  bool is_tensor() const { return type == "Tensor" || type == "Operand"; }

  std::string type;
  std::string name;
  std::string default_value = {};
  bool is_option = false;  // it stands after the semicolon, so it can also be given by name
};
using Parameters = std::vector<Parameter>;

struct Struct {
  std::string name;
  std::vector<std::string> comment;
  Parameters fields;
};

struct Op {
  // Empty if the entry and its section lack it.
  std::string get(const std::string& key) const;
  bool writes() const { return name.ends_with('_'); }
  // The parameter whose method it is; null if it has no tensor.
  const Parameter* self() const;
  bool has_function() const { return !writes() && get("function") != "no"; }
  bool has_method() const { return space.empty() && self() != nullptr && get("method") != "no"; }
  // The function with the op's own code, in namespace core.
  std::string body() const { return space == "linalg" ? "op_linalg_" + name : "op_" + name; }
  std::string options_struct() const;

  std::string name;
  std::string space;  // its namespace within inlay
  std::string section;
  std::vector<std::string> comment;
  Parameters parameters;
  std::string result = "Tensor";
  std::map<std::string, std::string> attributes;
  std::string place;     // in the table, as #line takes it
  std::string entry;     // the function that all its forms call
  std::string namesake;  // for an in-place form that stores the result of another op, the entry of that
};

// One file of the table, and one public header.
struct Subject {
  std::string name;
  std::map<std::string, std::string> attributes;
  std::vector<Struct> structs;
  std::vector<Op> ops;  // an in-place form follows its op
};
using Table = std::vector<Subject>;

// Throws std::runtime_error, with the line, for anything that it does not know.
Subject read_subject(const std::filesystem::path& file);

}  // namespace generate
