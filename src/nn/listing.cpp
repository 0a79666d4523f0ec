#include "nn/listing.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "io/source.h"

namespace inlay::nn {

using namespace core;

namespace {

class Lister final : public Members {
 public:
  explicit Lister(Listing& listing) : listing_(listing) {}

  void parameter(std::string_view name, Tensor& tensor) override { add(name, tensor, true); }
  void buffer(std::string_view name, Tensor& tensor) override { add(name, tensor, false); }
  void module(std::string_view name, Module& child) override {
    const size_t node = listing_.nodes.size();
    const size_t outer = prefix_.size();
    listing_.nodes.push_back({std::string(name), &child, depth_, listing_.entries.size(), 0});
    if (!name.empty()) prefix_.append(name).append(".");
    ++depth_;
    child.members(*this);
    --depth_;
    prefix_.resize(outer);
    listing_.nodes[node].end_entry = listing_.entries.size();
  }

 private:
  void add(std::string_view name, Tensor& tensor, bool is_parameter) {
    if (!tensor.defined()) return;
    const std::string whole = prefix_ + std::string(name);
    if (!names_.insert(whole).second) fail(R"(a module lists two members as "{}")", whole);
    listing_.entries.push_back({whole, &tensor, is_parameter});
  }

  Listing& listing_;
  std::set<std::string> names_;
  std::string prefix_;
  int depth_ = 0;
};

}  // namespace

// members() only lists, and is not const so that a model need write it just once.
Listing::Listing(const Module& root) { Lister(*this).module("", const_cast<Module&>(root)); }

std::vector<std::vector<const Listing::Entry*>> Listing::by_tensor() const {
  std::vector<std::vector<const Entry*>> groups;
  std::unordered_map<const Impl*, size_t> group_of;
  for (const Entry& entry : entries) {
    const auto [place, is_new] = group_of.try_emplace(&impl(*entry.tensor), groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(&entry);
  }
  return groups;
}

std::vector<std::vector<const Listing::Entry*>> Listing::bases_first() const {
  std::vector<std::vector<const Entry*>> groups = by_tensor();
  std::stable_partition(groups.begin(), groups.end(),
                        [](const auto& names) { return !impl(*names[0]->tensor).history.base; });
  return groups;
}

std::string some_of(const std::vector<std::string>& names) {
  constexpr size_t most = 4;
  std::string text;
  for (size_t i = 0; i < std::min(names.size(), most); ++i)
    text += fmt::format("{}{}", i > 0 ? ", " : "", io::excerpt(names[i]));
  return names.size() > most ? fmt::format("{} and {} more", text, names.size() - most) : text;
}

ShapesOnly::ShapesOnly() : before_(std::exchange(core::thread_state.makes_shapes_only, true)) {}
ShapesOnly::~ShapesOnly() { core::thread_state.makes_shapes_only = before_; }

Options for_new_layer(DType dtype) { return {dtype, Device(core::thread_state.makes_shapes_only ? "meta" : "cpu")}; }

}  // namespace inlay::nn
