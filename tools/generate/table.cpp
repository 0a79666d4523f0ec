#include "table.h"

#include <algorithm>
#include <fstream>
#include <stdexcept>

#include "text.h"

namespace generate {
namespace {

const Lines subject_keys = {"about", "namespace", "include", "using"};
const Lines op_keys = {"kind",    "in_place", "operator",         "options",      "self",    "function", "method",
                       "sharded", "is",       "functor",          "dtypes",       "complex", "gradient", "poles",
                       "origin",  "test",     "gradient_functor", "checks_values"};

Parameter parameter_from(const std::string& text, bool is_option) {
  const Lines sides = split(text, "=");
  const Lines words = split(sides.at(0), " ");
  if (words.size() != 2) throw std::runtime_error("a parameter is a type and a name, not '" + text + "'");
  if (is_option && sides.size() == 1) throw std::runtime_error("the option " + words[1] + " needs a default");
  return {words[0], words[1], sides.size() > 1 ? sides[1] : "", is_option};
}

// name(parameters; options) -> result
void read_signature(Op& op, const std::string& text) {
  const size_t open = text.find('(');
  const size_t close = text.rfind(')');
  if (open == std::string::npos || close == std::string::npos) throw std::runtime_error("this is no signature");
  op.name = text.substr(0, open);
  bool is_option = false;
  for (const std::string& group : split(text.substr(open + 1, close - open - 1), ";")) {
    for (const std::string& item : split(group, ",")) op.parameters.push_back(parameter_from(item, is_option));
    is_option = true;
  }
  const size_t arrow = text.find("->", close);
  if (arrow != std::string::npos) op.result = trimmed(text.substr(arrow + 2));
}

void read_attribute(std::map<std::string, std::string>& attributes, const std::string& line, const Lines& known) {
  const size_t colon = line.find(':');
  const std::string key = trimmed(line.substr(0, colon));
  if (colon == std::string::npos || std::ranges::count(known, key) == 0)
    throw std::runtime_error("there is no attribute '" + key + "' here");
  attributes[key] = trimmed(line.substr(colon + 1));
}

Op in_place_form(const Op& op) {
  Op form = op;
  form.name += "_";
  form.entry += "_in_place";
  form.comment = {op.name + ", in place."};
  form.attributes = {{"kind", op.get("kind")}, {"options", op.options_struct()}, {"operator", op.get("operator")}};
  if (op.get("in_place") == "yes") form.namesake = op.entry;
  for (Parameter& parameter : form.parameters) {
    if (parameter.name == op.self()->name) parameter.type = "Tensor";
  }
  return form;
}

struct Line {
  std::string text;
  int number;
};

// Without blank lines and remarks. A line that is indented further than an attribute continues the one before.
std::vector<Line> lines_of(const std::filesystem::path& file) {
  std::ifstream in(file);
  if (!in) throw std::runtime_error("cannot read " + file.string());
  std::vector<Line> lines;
  int number = 0;
  for (std::string text; std::getline(in, text);) {
    ++number;
    if (trimmed(text).empty() || trimmed(text).starts_with('#')) continue;
    const bool continues_about = lines.size() == 1 && text.starts_with(' ');
    if (continues_about || (text.starts_with("    ") && !lines.empty())) {
      lines.back().text += " " + trimmed(text);
    } else {
      lines.push_back({text, number});
    }
  }
  return lines;
}

class Reader {
 public:
  explicit Reader(const std::filesystem::path& file) : file_(file.string()) { subject_.name = file.stem().string(); }

  void read(const Line& line) {
    const std::string& text = line.text;
    if (text.starts_with("///")) {
      comment_.push_back(trimmed(text.substr(3)));
    } else if (text.starts_with("==")) {
      section_ = {};
      section_.section = trimmed(text.substr(2));
      within_ = Within::section;
    } else if (text.starts_with("struct ")) {
      subject_.structs.push_back({text.substr(7), std::exchange(comment_, {}), {}});
      within_ = Within::structure;
    } else if (text.starts_with(' ')) {
      read_indented(trimmed(text));
    } else if (within_ == Within::subject) {
      read_attribute(subject_.attributes, text, subject_keys);
    } else {
      start_op(line);
    }
  }

  Subject finished() {
    for (const Op& op : ops_) {
      if (op.get("kind").empty()) throw std::runtime_error(file_ + ": " + op.name + " has no kind");
      subject_.ops.push_back(op);
      const std::string in_place = op.get("in_place");
      if (in_place == "yes" || in_place == "own") subject_.ops.push_back(in_place_form(op));
    }
    return subject_;
  }

 private:
  enum class Within { subject, section, structure, op };

  void read_indented(const std::string& text) {
    if (within_ == Within::structure) {
      subject_.structs.back().fields.push_back(parameter_from(text, false));
    } else {
      read_attribute(within_ == Within::op ? ops_.back().attributes : section_.attributes, text, op_keys);
    }
  }

  void start_op(const Line& line) {
    Op op = section_;
    read_signature(op, line.text);
    op.space = subject_.attributes["namespace"];
    op.comment = std::exchange(comment_, {});
    const bool is_an_overload = !ops_.empty() && ops_.back().name == op.name;
    if (op.comment.empty() && !is_an_overload) throw std::runtime_error(op.name + " needs a comment");
    op.place = fmt::format("{} \"{}\"", line.number, file_);
    op.entry = fmt::format("{}_{}_{}", subject_.name, ops_.size(), op.writes() ? op.name + "op" : op.name);
    ops_.push_back(op);
    within_ = Within::op;
  }

  std::string file_;
  Subject subject_;
  std::vector<Op> ops_;
  Op section_;  // what each of its ops starts from
  Lines comment_;
  Within within_ = Within::subject;
};

}  // namespace

std::string Op::get(const std::string& key) const {
  const auto found = attributes.find(key);
  return found != attributes.end() ? found->second : "";
}

const Parameter* Op::self() const {
  const std::string named = get("self");
  const auto found = std::ranges::find_if(parameters, [&](const Parameter& parameter) {
    return named.empty() ? parameter.is_tensor() : parameter.name == named;
  });
  return found != parameters.end() ? &*found : nullptr;
}

std::string Op::options_struct() const {
  if (!get("options").empty()) return get("options");
  std::string camel_case;
  for (std::string word : split(name, "_")) {
    word[0] = static_cast<char>(std::toupper(word[0]));
    camel_case += word;
  }
  return camel_case + "Options";
}

Subject read_subject(const std::filesystem::path& file) {
  Reader reader(file);
  for (const Line& line : lines_of(file)) {
    try {
      reader.read(line);
    } catch (const std::exception& error) {
      throw std::runtime_error(fmt::format("{}:{}: {}", file.string(), line.number, error.what()));
    }
  }
  return reader.finished();
}

}  // namespace generate
