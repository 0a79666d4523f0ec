// The autograd graph for Graphviz, and a trace for Perfetto.
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "autograd/views.h"
#include "inlay/io.h"
#include "inlay/print.h"
#include "inlay/trace.h"
#include "io/file.h"

namespace inlay {
namespace {

using namespace core;
using Json = nlohmann::json;

// Bytes that are not UTF-8, as a file's name may hold, become U+FFFD.
std::string dumped(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

// Text for a quoted DOT label, in which Graphviz would act on quotes, backslashes and HTML entities.
std::string label_text(std::string_view text) {
  constexpr size_t most = 200;
  const std::string valid = Json::parse(dumped(text.substr(0, most)));
  std::string label;
  for (const char c : valid) {
    if (c == '"' || c == '\\') label += '\\';
    label += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    if (c == '&') label += "amp;";
  }
  return text.size() > most ? label + "..." : label;
}

std::string label(const char* name, DType dtype, const Shape& shape, Device device, Caller caller) {
  std::string text =
      fmt::format(R"({}\n{} {})", label_text(name != nullptr ? name : "op"), dtype_name(dtype), to_string(shape));
  if (device != Device()) text.append(" ").append(device.name());
  if (caller.file == nullptr) return text;
  return fmt::format(R"({}\n{}:{})", text, label_text(std::filesystem::path(caller.file).filename().native()),
                     caller.line);
}

const char* colour(Node::Kind kind) {
  switch (kind) {
    case Node::Kind::leaf: return "#cfe3f7";
    case Node::Kind::write: return "#fbd9b0";
    case Node::Kind::view: return "#ffffff";
    default: return "#ececec";
  }
}

}  // namespace

std::string to_dot(const Tensor& output, Caller caller) {
  const Scope scope("to_dot", caller, untraced);
  const Node* last = edge(impl(output));
  if (last == nullptr) fail("the tensor has no graph; give an input requires_grad, and compute it outside NoGrad");

  std::string text =
      "digraph autograd {\n"
      "  rankdir=LR\n"
      "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11, margin=\"0.15,0.1\"]\n";
  std::vector<const Node*> nodes = {last};
  std::unordered_map<const Node*, size_t> numbers = {{last, 0}};
  for (size_t number = 0; number < nodes.size(); ++number) {
    const Node& node = *nodes[number];
    text += fmt::format("  n{} [label=\"{}\", fillcolor=\"{}\"]\n", number,
                        label(node.name, node.dtype, node.shape, node.device, node.caller), colour(node.kind));
    for (const Ref<Node>& input : node.inputs) {
      if (!input) continue;
      const auto [place, is_new] = numbers.emplace(input.get(), nodes.size());
      if (is_new) nodes.push_back(input.get());
      text += fmt::format("  n{} -> n{}\n", place->second, number);
    }
  }
  return text + "}\n";
}

void save_dot(const std::string& path, const Tensor& output, Caller caller) {
  const Scope scope("save_dot", caller, untraced);
  io::save_text("save_dot", path, to_dot(output), caller);
}

void Trace::save(const std::string& path, Caller caller) const {
  constexpr const char* categories[] = {"op", "gradient", "copy_before_write", "fused"};
  std::string text = R"({"displayTimeUnit":"ns","traceEvents":[)";
  const char* separator = "\n";
  for (const TraceEvent& event : events()) {
    Json arguments = Json::object();
    if (!event.file.empty()) arguments["source"] = fmt::format("{}:{}", event.file, event.line);
    if (event.gpu_us > 0) arguments["gpu_us"] = event.gpu_us;
    if (event.kind == TraceEvent::Kind::copy_before_write) arguments["bytes"] = event.bytes;
    text += separator;
    separator = ",\n";
    // Phase X is a complete event: a start and a duration, in microseconds.
    text += dumped({{"name", event.name},
                    {"cat", categories[static_cast<int>(event.kind)]},
                    {"ph", "X"},
                    {"ts", event.start_us},
                    {"dur", event.duration_us},
                    {"pid", 1},
                    {"tid", 1},
                    {"args", arguments}});
  }
  io::save_text("Trace::save", path, text + "\n]}\n", caller);
}

}  // namespace inlay
