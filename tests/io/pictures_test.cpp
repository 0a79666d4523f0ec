// The graph as DOT, and a trace as JSON.
#include <nlohmann/json.hpp>

#include "scratch.h"
#include "testing.h"

using namespace inlay;
using namespace testing;

namespace {

// Doubles its input, under a name that would break either format.
Tensor awkward(const Tensor& x) {
  const CustomFunction function(
      "a\"]; \\N &lt;\n\xff é", [](const auto& inputs) { return inputs[0] * 2; },
      [](const Tensor& gradient, const auto&, const Tensor&) { return std::vector{gradient * 2}; });
  return function(x);
}

}  // namespace

TEST_CASE("the graph shows each op once, with its shape and line") {
  const Tensor x = leaf({{1, 2, 3}});
  const std::string line = "pictures_test.cpp:" + std::to_string(__LINE__ + 1);
  const Tensor y = exp(x), loss = (y * y).sum();
  const std::string dot = to_dot(loss);
  CHECK(missing(dot, {R"(n0 [label="sum\nfloat64 [])", R"(n2 [label="exp\nfloat64 [1, 3])", R"(n3 [label="leaf)", line,
                      "n1 -> n0", "n2 -> n1\n  n2 -> n1", "n3 -> n2"}) == "");
  CHECK(dot.find("n4") == std::string::npos);

  const Scratch scratch;
  save_dot(scratch / "graph.dot", loss);
  CHECK(contents(scratch / "graph.dot") == dot);
  CHECK_ERROR(to_dot(make({1.0})), "to_dot", "requires_grad");
  CHECK_ERROR(save_dot(scratch / "graph.dot", Tensor()), "save_dot", "undefined");
}

TEST_CASE("no graph is too deep to export") {
  Tensor y = tensor(1.0, {.device = "meta", .requires_grad = true});
  for (int i = 0; i < 100000; ++i) y = y + 1;
  CHECK(to_dot(y).find("n100000 -> n99999") != std::string::npos);
}

TEST_CASE("a user's text stays text in the graph") {
  CHECK(missing(to_dot(awkward(leaf({1}))), {"label=\"a\\\"]; \\\\N &amp;lt; \uFFFD é\\n"}) == "");
}

TEST_CASE("a trace is saved as Chrome's JSON, with routes, lines and copies") {
  const Tensor x = leaf({1, 2}), mask = make({true, false});
  const Trace trace;
  const Tensor y = exp(x);
  y[mask] = 0;
  const std::string line = "pictures_test.cpp:" + std::to_string(__LINE__ - 1);
  awkward(y).sum().backward();
  const Scratch scratch;
  trace.save(scratch / "trace.json");

  const nlohmann::json events = nlohmann::json::parse(contents(scratch / "trace.json")).at("traceEvents");
  CHECK(events.size() == trace.events().size());
  const auto find = [&](const char* key, const std::string& value) {
    const auto event = std::find_if(events.begin(), events.end(), [&](const auto& e) { return e.at(key) == value; });
    REQUIRE(event != events.end());
    return *event;
  };
  const nlohmann::json fill = find("name", "masked_fill_");
  CHECK(fill.at("ph") == "X");
  CHECK(fill.at("ts") >= find("name", "exp").at("ts"));
  CHECK(fill.at("dur") > 0);
  CHECK(fill.at("args").at("source").get<std::string>().ends_with(line));
  CHECK(find("cat", "copy_before_write").at("args").at("bytes") == 16);
  CHECK(find("name", "masked_fill_grad").at("cat") == "gradient");
  CHECK(find("name", "a\"]; \\N &lt;\n\uFFFD é").at("cat") == "op");
}
