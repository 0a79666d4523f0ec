// Models as plain C++ values.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay::nn {

class Module;

/// Tensors by their dotted names, such as "layers.0.weight".
using State = std::map<std::string, Tensor>;
using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

/// What a module lists its members to. A tensor that is undefined is passed over.
class Members {
 public:
  virtual void parameter(std::string_view name, Tensor& tensor) = 0;
  /// A tensor that is saved and moved with the module, but not trained.
  virtual void buffer(std::string_view name, Tensor& tensor) = 0;
  /// With an empty name, its members count as the parent's own.
  virtual void module(std::string_view name, Module& child) = 0;
  /// As "name.0", "name.1" and so on.
  template <class Children>
  void modules(std::string_view name, Children& children) {
    size_t index = 0;
    // nvcc warns of a line that starts with the word "module".
    for (Module& child : children)
      this->module(std::string(name).append(name.empty() ? "" : ".").append(std::to_string(index++)), child);
  }

 protected:
  ~Members() = default;
};

struct LoadOptions {
  bool strict = true;  ///< whether an entry that is missing or extra is an error
  Device device = {};  ///< for the members that are on "meta"
};
struct Unmatched {
  std::vector<std::string> missing, unexpected;
};

/// A copy of a module, with tensors of its own.
template <class M>
M clone(const M& module, Caller caller = {});

/// Derive from it, list the members in `members`, and give it an operator() of any form. A copy shares its tensors with
/// the original, as a copy of a Tensor does; see clone(). One tensor may be listed under several names, which ties
/// them.
class Module {
 public:
  Module() = default;
  Module(const Module&) = default;
  Module(Module&&) = default;
  Module& operator=(const Module&) = default;
  Module& operator=(Module&&) = default;
  virtual ~Module() = default;

  virtual void members(Members& /*members*/) {}
  /// Its line in a summary. By default that is the name of its class.
  virtual std::string label() const;

  /// In the order of listing, and each tensor once.
  std::vector<Tensor> parameters() const;
  NamedTensors named_parameters() const;
  NamedTensors named_buffers() const;
  /// Both, under every name. They share their elements with the module.
  State state_dict() const;

  /// Copies each entry into the member of its name, in that member's dtype. One name of a tied tensor is enough. If the
  /// names or shapes do not match, nothing is changed.
  Unmatched load_state_dict(State state, const LoadOptions& options = {}, Caller = {});
  /// The same from what load_weights reads.
  Unmatched load(const std::string& path, const LoadOptions& options = {}, Caller = {});

  /// These change each tensor in place, with its gradient, so every copy of the module and every optimizer follows. A
  /// dtype is for the floating ones.
  void to(Device device, Caller = {});
  void to(DType dtype, Caller = {});
  /// Gives the module new tensors, which it shares with no other module and no optimizer.
  void unshare(Caller = {});

  /// For this module and all within it.
  void train(bool is_on = true);
  void eval() { train(false); }
  bool is_training() const;

  void requires_grad_(bool wanted = true, Caller = {}) const;
  void zero_grad(Caller = {}) const;

 private:
  template <class M>
  friend M clone(const M& module, Caller caller);
  void take_own_tensors(Caller caller);

  bool is_training_ = true;
};

template <class M>
M clone(const M& module, Caller caller) {
  M copy = module;
  static_cast<Module&>(copy).take_own_tensors(caller);
  return copy;
}

/// The tree of modules, with the number of parameters in each. print(module) shows it.
std::string summary(const Module& module);
std::ostream& operator<<(std::ostream& out, const Module& module);

/// While it lives, this thread makes layers on "meta", which takes no time or memory. Loading gives their tensors
/// elements.
class ShapesOnly {
 public:
  [[nodiscard]] ShapesOnly();
  ShapesOnly(const ShapesOnly&) = delete;
  ShapesOnly& operator=(const ShapesOnly&) = delete;
  ~ShapesOnly();

 private:
  bool before_;
};

/// Reads a safetensors file; or all the shards that an index, such as model.safetensors.index.json, names; or a
/// folder that has either under Hugging Face's name for it.
State load_weights(const std::string& path, Device device = {}, Caller = {});

/// Modules and functions of one tensor, one after another. The modules are named "0", "1" and so on, by place.
class Sequential : public Module {
 public:
  class Step {
   public:
    template <class F>
    requires(!std::same_as<F, Step> && std::is_invocable_r_v<Tensor, F&, const Tensor&>) Step(F step)
        : call_(std::move(step)) {
      if constexpr (std::is_base_of_v<Module, F>) module_in_ = [](Call& call) -> Module* { return call.target<F>(); };
    }

   private:
    friend Sequential;
    using Call = std::function<Tensor(const Tensor&)>;

    Call call_;
    Module* (*module_in_)(Call&) = nullptr;
  };

  Sequential() = default;
  Sequential(std::initializer_list<Step> steps) : steps_(steps) {}

  void push_back(Step step) { steps_.push_back(std::move(step)); }
  size_t size() const { return steps_.size(); }
  /// The module at a place, which must be an M.
  template <class M>
  M& at(size_t index, Caller caller = {}) {
    M* found = index < steps_.size() ? steps_[index].call_.target<M>() : nullptr;
    if (found == nullptr) fail_to_find(index, caller);
    return *found;
  }

  Tensor operator()(Tensor x) const;
  void members(Members& members) override;

 private:
  [[noreturn]] void fail_to_find(size_t index, Caller caller) const;

  std::vector<Step> steps_;
};

}  // namespace inlay::nn
#pragma GCC visibility pop
