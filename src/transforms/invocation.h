// One call of an op, which can be made again with other tensors or options.
#pragma once

#include <memory>
#include <string_view>

#include "tensor/proxy_call.h"
#include "transforms/proxies.h"

namespace inlay::core {

// A subscript's read of plain tensors that has not happened, and that may be spared. See Note [Dense reads].
bool is_pending_read(const Tensor& t);

class Invocation {
 public:
  // It borrows the arguments, and leaves pending reads as they are.
  Invocation(const OpInfo& op, Arguments arguments, Entry entry, Caller caller);

  const OpInfo& op() const { return *op_; }
  std::string_view name() const { return name_; }
  // One for each argument that can hold one, and all those of a list. A number, or one that was left out, is undefined.
  const Tensors& tensors() const { return tensors_; }
  bool has_one_tensor() const;
  void complete_reads();

  // With these in place of tensors(). An undefined one leaves a number as it is.
  Tensors with_tensors(std::span<const Tensor> given) const;
  Tensors operator()(const Tensors& given) const { return with_tensors(given); }
  Tensor first_result(const Tensors& given) const { return with_tensors(given)[0]; }
  // With the caller's own arguments, so that it can drop those that are temporaries.
  Tensors as_given() const { return entry_.call(entry_.function, arguments_, caller_); }
  // The op's own code, on its proxies.
  Tensors run_own_code() const;

  // Null unless it has a parameter of that name and type.
  template <class T>
  const T* find(std::string_view parameter) const {
    const size_t place = place_of(parameter);
    return place < arguments_.size() ? arguments_[place].as<T>() : nullptr;
  }
  bool has(std::string_view parameter) const { return place_of(parameter) < arguments_.size(); }
  // For a parameter that is not a tensor, in its own type.
  template <class T>
  Invocation with(std::string_view parameter, T value) const {
    Invocation changed = *this;
    const auto kept = std::make_shared<T>(std::move(value));
    const auto arguments = std::make_shared<std::vector<Argument>>(arguments_.begin(), arguments_.end());
    arguments->at(place_of(parameter)) = Argument(*kept);
    changed.arguments_ = *arguments;
    changed.changes_.insert(changed.changes_.end(), {kept, arguments});
    return changed;
  }
  // The tensor, or else the number that the call has at that place among its tensors and numbers.
  Operand operand(size_t place, const Tensor& tensor) const;

 private:
  size_t place_of(std::string_view parameter) const;

  const OpInfo* op_;
  std::string_view name_;
  Arguments arguments_;
  Entry entry_;
  Caller caller_;
  Tensors tensors_;
  std::vector<std::shared_ptr<void>> changes_;
};

}  // namespace inlay::core
