// infer_shape: a dry run of the user's function that keeps the formulas of each tensor. See Note [Proved sizes].
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "autograd/views.h"
#include "inlay/symbolic.h"
#include "tensor/dry_run.h"
#include "transforms/sizes/rules.h"

namespace inlay::named {

using namespace core;

namespace {

Ref<Impl> on_meta_like(Impl& real) {
  const InDryRun paused(nullptr);
  const EnableGrad recorded;
  Tensor made = wrap({Storage::reserve("meta", real.storage->bytes()), real.layout, real.dtype});
  if (const Node* node = edge(real)) {
    made.requires_grad_();
    if (node->kind != Node::Kind::leaf) made = made.clone();
  }
  return &impl(made);
}

// Whether the running function is outside the table, and makes tensors from no other tensor.
bool is_making_constants() {
  if (!is_inside_an_op()) return false;
  constexpr std::string_view makers[] = {"Batches::next", "load_npy",  "load_npz",    "load_safetensors",
                                         "Linear",        "Embedding", "Convolution", "BatchNorm",
                                         "LayerNorm",     "GroupNorm", "RMSNorm"};
  return std::ranges::count(makers, thread_state.site.op) > 0 || std::string_view(thread_state.inner_op) == "tensor";
}

std::vector<Tensor> tensors_among(Arguments arguments) {
  std::vector<Tensor> tensors;
  for (const Argument& argument : arguments) {
    const auto* bound = argument.as<std::optional<Operand>>();
    if (bound != nullptr && *bound) tensors.push_back((*bound)->tensor());
    if (argument.tensor() != nullptr) tensors.push_back(*argument.tensor());
    if (const auto* one = argument.as<Tensor>()) tensors.push_back(*one);
    if (const auto* many = argument.as<std::vector<Tensor>>()) std::ranges::copy(*many, std::back_inserter(tensors));
  }
  return tensors;
}

bool are_constants(const Sizes& sizes) {
  return std::ranges::all_of(sizes, [](const Size& size) { return size.constant().has_value(); });
}

class Run final : public DryRun {
 public:
  // A value for each name, and then one for every count, so that reads which must agree do.
  Run(const std::vector<std::string>& names, const std::vector<int64_t>& values) : proof{names}, values_(values) {}
  ~Run() { thread_state.trace = trace_; }

  // Nothing if the function did something on which anything may depend.
  std::optional<std::vector<detail::NamedResult>> results_of(const detail::TensorsFunction& f,
                                                             const std::vector<NamedInput>& inputs) {
    detail::Tensors arguments;
    for (const NamedInput& input : inputs) {
      const Sizes sizes = parse_shape(input.shape, [&](const std::string& name) { return proof.meaning(name, 0); });
      checked_numel(shape_of(sizes), input.dtype);
      record(impl(arguments.emplace_back(allocate(shape_of(sizes), input.dtype, "meta"))).serial, sizes);
    }
    const InDryRun dry(this);
    detail::Tensors results;
    try {
      const OutsideScope users_code;
      results = f(arguments);
    } catch (...) {
      if (!is_stopped_) throw;
    }
    if (has_failed_) stop("the function catches the error of an op");
    if (is_stopped_) return std::nullopt;

    std::vector<detail::NamedResult> found;
    for (const Tensor& result : results) {
      if (!result.defined()) fail("result {} of the function is undefined", found.size());
      detail::NamedResult& one = found.emplace_back();
      const std::optional<Sizes> sizes = sizes_of(impl(result));
      if (!sizes) {
        proof.notes.insert(unproved_.empty() ? "a result comes from a function with no rule for sizes" : unproved_);
        continue;
      }
      one = {std::vector<std::string>(), result.dtype(), {}};
      for (const Size& size : *sizes) {
        one.sizes->push_back(proof.simplified(size).text());
        one.exact_sizes.push_back(size.text());
      }
    }
    return found;
  }

  // An error's message, with formulas in place of this run's shapes.
  std::string in_names(std::string message) const {
    for (auto [numbers, sizes] : by_shape_) {
      if (message.find(numbers) == std::string::npos) continue;
      for (Size& size : sizes) size = proof.simplified(size);
      const std::string text = text_of(sizes);
      for (size_t at = 0; (at = message.find(numbers, at)) != std::string::npos; at += text.size())
        message.replace(at, numbers.size(), text);
    }
    const std::string_view words(message.data(), std::min(message.size(), message.rfind(" (")));
    const auto are_digits = [](char a, char b) { return a >= '0' && a <= '9' && b >= '0' && b <= '9'; };
    const bool has_numbers = std::ranges::adjacent_find(words, are_digits) != words.end();  // and not just an axis
    for (size_t i = 0; has_numbers && i < proof.given; ++i)
      message += fmt::format(", {}{} = {}", i == 0 ? "where " : "", proof.names[i], values_[i]);
    return message;
  }

  Proof proof;

 private:
  Impl& stand_in(Impl& t) override {
    if (is_meta(t.device())) {
      if (!op_ && !by_serial_.contains(t.serial) && is_making_constants()) record(t.serial, constants(t.shape()));
      return t;
    }
    auto found = stand_ins_.find(&t);
    if (found == stand_ins_.end()) {
      found = stand_ins_.emplace(&t, StandIn{&t, on_meta_like(t)}).first;
      record(found->second.on_meta->serial, constants(t.shape()));
    }
    return *found->second.on_meta;
  }

  int64_t fresh_size() override {
    has_counted_ = true;
    return values_.back();
  }

  void note_need_of_values() override { stop("the function reads an element"); }

  void note_query(const Impl& t, std::string_view property, std::optional<int64_t> axis, Caller caller) override {
    const std::optional<Sizes> sizes = sizes_of(t);
    if (property == "device" || (sizes && (property == "dim" || property == "dtype"))) return;
    // A stride may depend on the sizes of any tensor that this one was made from.
    const bool is_of_layout = property == "strides" || property == "is_contiguous";
    const bool may_vary = !sizes || (is_of_layout && !proof.names.empty());
    const auto is_fixed = [&](const Size& size) { return proof.settles(size, shape_of({size})[0]); };
    if (!may_vary && (axis ? is_fixed((*sizes)[*axis]) : std::ranges::all_of(*sizes, is_fixed))) return;
    const Scope scope("infer_shape", caller, untraced);
    stop(fmt::format("the function reads a {}() that is not a constant", property));
    fail("the run has ended");
  }

  void note_same_shape(const Impl& result, const Impl& source) override {
    if (!op_) record(result.serial, sizes_of(source));
  }

  void note_subscript(uint64_t result, const Impl& source, const Key& key, int first_picked) override {
    const auto known = [&](const Impl& t) {
      if (const std::optional<Sizes> sizes = sizes_of(t)) return *sizes;
      throw Unproved();
    };
    const auto is_mask = [](const Index& index) {
      return Handle::tensor(index).defined() && Handle::tensor(index).dtype() == bool_;
    };
    const bool needs_no_count = thread_state.assignment == Handle::frame(key) && std::ranges::any_of(key, is_mask);
    try {
      if (!needs_no_count) record(result, sizes_of_subscript(known(source), key, first_picked, proof, known));
    } catch (const Unproved&) {
      record(result, std::nullopt);
    }
    if (source.dtype == bool_) proof.counted_masks.clear();  // the subscript may be assigned to
  }

  bool begin_op(const OpInfo& info, Arguments arguments, bool is_outermost) override {
    // The library's other functions read sizes unseen, so the ops in them prove nothing. But a copy of a known tensor,
    // as of the result of a CustomFunction, is still a copy.
    const std::string_view name = info.name;
    if (op_ || (!is_outermost && name != "clone" && !is_making_constants())) return false;
    Op op = {info, arguments};
    knows_operands_ = true;
    for (const Tensor& t : tensors_among(arguments)) {
      const std::optional<Sizes> sizes = t.defined() ? sizes_of(impl(t)) : Sizes();
      if (!sizes) knows_operands_ = false;
      if (sizes) op.tensors.push_back(*sizes);
    }
    if (name == "equal") note_need_of_values();  // which it might not, if the shapes differ in this run
    if (!has_fixed_count(op)) stop("the number of pieces is not a constant");
    if (is_stopped_) fail("the run has ended");
    has_counted_ = false;
    op_.emplace(std::move(op));
    return true;
  }

  void note_result(const Impl& result) override {
    if (op_->info.writes && result.dtype == bool_) proof.counted_masks.clear();
    if (op_->info.writes) return;
    op_->shape = result.shape();
    std::optional<Sizes> sizes;
    try {
      const bool is_fixed = !has_counted_ && std::ranges::all_of(op_->tensors, are_constants);
      if (knows_operands_) sizes = is_fixed ? constants(result.shape()) : sizes_of_result(*op_, proof);
    } catch (const Unproved&) {
      if (unproved_.empty()) unproved_ = kernels::describe(thread_state.site, "no rule proves the result's shape");
    }
    record(result.serial, sizes);
    ++op_->result;
  }

  void end_op() noexcept override {
    if (std::uncaught_exceptions() > exceptions_before_) has_failed_ = true;
    op_.reset();
  }

  Shape shape_of(const Sizes& sizes) const {
    const Meaning value = [&](const std::string& name) {
      return values_[std::min<size_t>(std::ranges::find(proof.names, name) - proof.names.begin(), proof.given)];
    };
    Shape shape;
    for (const Size& size : sizes) shape.push_back(parse_size(size.text(), value).constant().value_or(-1));
    return shape;
  }

  std::optional<Sizes> sizes_of(const Impl& t) const {
    if (const auto found = by_serial_.find(t.serial); found != by_serial_.end()) {
      // They differ if an op is unlike the others of its kind.
      return found->second && shape_of(*found->second) == t.shape() ? found->second : std::nullopt;
    }
    const bool is_captured = t.serial < first_serial_ || t.serial > thread_state.last_serial;
    return is_captured ? std::optional(constants(t.shape())) : std::nullopt;
  }

  void record(uint64_t serial, const std::optional<Sizes>& sizes) {
    // An op may give back its operand, which it need not do at other sizes.
    const auto [entry, is_new] = by_serial_.try_emplace(serial, sizes);
    if (!is_new && entry->second != sizes) entry->second.reset();
    if (sizes) by_shape_[printable(shape_of(*sizes))] = *sizes;
  }

  void stop(const std::string& why) {
    if (!is_stopped_) proof.notes.insert(kernels::describe(thread_state.site, why + ", and anything may depend on it"));
    is_stopped_ = true;
  }

  struct StandIn {
    Ref<Impl> real;  // so that no other tensor gets its address
    Ref<Impl> on_meta;
  };

  const std::vector<int64_t>& values_;
  const uint64_t first_serial_ = next_serial();
  const int exceptions_before_ = std::uncaught_exceptions();
  TraceLog* const trace_ = std::exchange(thread_state.trace, nullptr);
  std::unordered_map<const Impl*, StandIn> stand_ins_;
  std::unordered_map<uint64_t, std::optional<Sizes>> by_serial_;
  std::map<std::string, Sizes> by_shape_;  // the latest with each shape, for messages
  std::string unproved_;                   // a note of the first op whose rule gave nothing
  std::optional<Op> op_;                   // the one that is running
  bool knows_operands_ = false;
  bool has_counted_ = false;  // whether it has asked for a fresh size
  bool has_failed_ = false;
  bool is_stopped_ = false;
};

// Values for the names that are unlikely to fit by chance: ordinary ones, large ones for a function that needs room,
// and small ones for one with a limit; each in both orders.
std::vector<std::vector<int64_t>> values_to_try(size_t count) {
  std::vector<std::vector<int64_t>> lists;
  for (const int64_t first : {1103, 200'003, 43}) {
    std::vector<int64_t> primes;
    for (int64_t n = first; primes.size() < count; ++n) {
      int64_t divisor = 2;
      while (n % divisor != 0) ++divisor;
      if (divisor == n) primes.push_back(n);
    }
    lists.emplace_back(primes.rbegin(), primes.rend());
    lists.push_back(primes);
  }
  return lists;
}

}  // namespace
}  // namespace inlay::named

namespace inlay {

NamedShapes detail::infer_shape(const TensorsFunction& f, const std::vector<NamedInput>& inputs, Caller caller) try {
  const core::Scope scope("infer_shape", caller, core::untraced);
  std::vector<std::string> names;
  const named::Meaning collect = [&](const std::string& name) {
    if (name == "unknown") core::fail(R"(a size cannot be named "unknown")");
    if (std::ranges::count(names, name) == 0) names.push_back(name);
    return named::Size::name(name, 0, 0);
  };
  for (const NamedInput& input : inputs) named::parse_shape(input.shape, collect);

  std::exception_ptr first_error;
  for (const std::vector<int64_t>& values : named::values_to_try(names.size() + 1)) {
    named::Run run(names, values);
    try {
      NamedShapes shapes;
      shapes.results_ = run.results_of(f, inputs);
      shapes.names_ = run.proof.names;
      shapes.given_names_ = names.size();
      shapes.needs_.assign(run.proof.needs.begin(), run.proof.needs.end());
      shapes.notes_ = fmt::format("{}", fmt::join(run.proof.notes, "\n"));
      return shapes;
    } catch (const FileError&) {
      throw;
    } catch (const IndexError& error) {
      if (!first_error) first_error = std::make_exception_ptr(IndexError(run.in_names(error.what())));
    } catch (const Error& error) {
      if (!first_error) first_error = std::make_exception_ptr(Error(run.in_names(error.what())));
    } catch (const named::Unproved&) {
      if (!first_error) throw;
    }
  }
  std::rethrow_exception(first_error);
} catch (const named::Unproved&) {
  const core::Scope scope("infer_shape", caller, core::untraced);
  core::fail("a size is out of range, or divides by zero");
}

}  // namespace inlay
