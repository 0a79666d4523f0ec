// A training run in one file. docs/training.md has the format.
#include <set>
#include <unordered_map>
#include <variant>

#include "inlay/creation.h"
#include "inlay/io.h"
#include "inlay/training.h"
#include "io/source.h"
#include "nn/listing.h"
#include "nn/loading.h"
#include "ops/optimizers/access.h"
#include "tensor/dry_run.h"

namespace inlay::nn {

using namespace core;
using detail::OptimizerAccess;

namespace {

constexpr const char* version_key = "inlay.run.version";
constexpr const char* method_key = "inlay.run.optimizer";
constexpr const char* complete_key = "inlay.run.complete";
constexpr std::string_view version = "1";
constexpr std::string_view of_model = "model.";

// Calls visit(the optimizer as its own class, the name of that).
template <class Visit>
void with_method(Optimizer& optimizer, const Visit& visit) {
  if (auto* sgd = dynamic_cast<SGD*>(&optimizer)) return visit(*sgd, "SGD");
  if (auto* adam = dynamic_cast<Adam*>(&optimizer)) return visit(*adam, "Adam");
  if (auto* adamw = dynamic_cast<AdamW*>(&optimizer)) return visit(*adamw, "AdamW");
  if (auto* lbfgs = dynamic_cast<LBFGS*>(&optimizer)) return visit(*lbfgs, "LBFGS");
  fail("a run's optimizer must be SGD, Adam, AdamW or LBFGS");
}

const char* method_of(Optimizer& optimizer) {
  const char* found = nullptr;
  with_method(optimizer, [&](const Optimizer& /*method*/, const char* name) { found = name; });
  return found;
}

using GroupOptions = std::variant<SGDOptions, AdamOptions, AdamWOptions, LBFGSOptions>;

// Calls visit(name, number) for each option, which it may change.
template <class Options, class Visit>
void for_each_option(Options& options, const Visit& visit) {
  visit("lr", options.lr);
  if constexpr (std::same_as<Options, SGDOptions>) {
    visit("momentum", options.momentum);
    visit("dampening", options.dampening);
    visit("weight_decay", options.weight_decay);
    visit("nesterov", options.nesterov);
  } else if constexpr (std::same_as<Options, LBFGSOptions>) {
    visit("max_iter", options.max_iter);
    visit("max_eval", options.max_eval);
    visit("tolerance_grad", options.tolerance_grad);
    visit("tolerance_change", options.tolerance_change);
    visit("history_size", options.history_size);
    bool searches = options.line_search_fn != "none";
    visit("strong_wolfe", searches);
    options.line_search_fn = searches ? "strong_wolfe" : "none";
  } else {
    visit("beta1", options.beta1);
    visit("beta2", options.beta2);
    visit("eps", options.eps);
    visit("weight_decay", options.weight_decay);
  }
}

// A file that is not marked as complete may rightly lack two things: SGD's moment, if momentum was turned on after the
// last step, and the first rate of a group that was added after the schedule was made.
void make_complete(State& entries, const Run& run) {
  const bool is_sgd = dynamic_cast<SGD*>(&run.optimizer) != nullptr;
  for (const auto& named : run.model.named_parameters()) {
    const std::string prefix = fmt::format("optimizer.state.{}.", named.first);
    const bool has_only_steps = entries.contains(prefix + "steps") && !entries.contains(prefix + "first_moment");
    if (is_sgd && has_only_steps) entries[prefix + "steps"] = tensor(0);
  }
  for (size_t group = 1; group < run.optimizer.group_count() && entries.contains("schedule.steps"); ++group) {
    const auto rate = entries.find(fmt::format("optimizer.groups.{}.lr", group));
    if (rate != entries.end()) entries.try_emplace(fmt::format("schedule.first_lr.{}", group), rate->second);
  }
}

}  // namespace

// A copy of each part of a run but the model. One list of their names serves to save them and to read them from a file.
class RunEntries {
 public:
  explicit RunEntries(const Run& run) : run_(run), parameters_(OptimizerAccess::parameters(run.optimizer)) {
    if (is_dry_run()) fail("infer_shape has no values to save, and may not load any");
    copy_groups();
    if (lbfgs_ != nullptr) history_ = OptimizerAccess::history(*lbfgs_);
    history_size_ = std::ssize(history_);
    generators_.push_back(random_state());
    for (size_t i = 0; i < run.generators.size(); ++i) {
      if (run.generators[i] == nullptr) fail("generator {} is null", i);
      generators_.push_back(*run.generators[i]);
    }
    if (run.batches != nullptr) batches_taken_ = run.batches->taken_;
    find_names();
  }

  State save(int64_t step) {
    step_ = step;
    State state;
    for (size_t index = 0; index < parameters_.size(); ++index) {
      detail::OptimizedParameter& parameter = parameters_[index];
      // SGD's momentum was turned on after this parameter's last step. Steps with no moment would look like damage.
      if (has_momentum(parameter) && !parameter.first_moment.defined()) parameter.steps = 0;
      for (const auto& [name, moment] : moments_of(index)) {
        if (moment->defined()) state[name] = moment_for(parameter.value, *moment);
      }
    }
    for (size_t index = 0; index < history_.size(); ++index) {
      for (const auto& [name, vector] : vectors_of(index)) state[name] = vector->to(flat_form_of(parameters_).dtype);
    }
    const auto write = [&]<class T>(const std::string& name, const T& number, Kind /*kind*/) {
      state[name] = full({}, number, {detail::dtype_of<T>()});
    };
    for_each_number(write);
    return state;
  }

  // Takes its entries out of the state and checks them. It changes nothing of the run.
  void take_from(State& state) {
    const auto read = [&]<class T>(const std::string& name, T& number, Kind kind) {
      const Tensor entry = take(state, name, {}, detail::dtype_of<T>());
      if (!entry.defined()) fail(R"(the file lacks "{}", so it is of another kind of run)", name);
      const T found = entry.item<T>();
      if (kind == Kind::fixed && found != number)
        fail(R"("{}" is {} in the file, but {} in this run)", name, found, number);
      if (kind == Kind::count && static_cast<double>(found) < 0) fail(R"("{}" cannot be {})", name, found);
      number = found;
    };
    for_each_number(read);
    for (size_t index = 0; index < parameters_.size(); ++index) take_moments(state, index);
    take_history(state);
    if (run_.schedule != nullptr) factor_ = run_.schedule->factor_at(schedule_steps_);
  }

  // Gives the step.
  int64_t restore() {
    set_random_state(generators_[0]);
    for (size_t i = 0; i < run_.generators.size(); ++i) *run_.generators[i] = generators_[i + 1];
    with_method(run_.optimizer, [&](auto& method, const char* /*name*/) {
      using Options = std::remove_reference_t<decltype(method.options())>;
      for (size_t group = 0; group < groups_.size(); ++group) method.options(group) = std::get<Options>(groups_[group]);
    });
    if (lbfgs_ != nullptr) OptimizerAccess::history(*lbfgs_) = std::move(history_);
    OptimizerAccess::parameters(run_.optimizer) = std::move(parameters_);
    OptimizerAccess::note_schedule(run_.optimizer, factor_);
    if (run_.schedule != nullptr) {
      run_.schedule->steps_ = schedule_steps_;
      run_.schedule->first_rates_ = std::move(first_rates_);
    }
    if (run_.batches != nullptr) {
      run_.batches->taken_ = batches_taken_;
      run_.batches->order_ = Tensor();
    }
    return step_;
  }

 private:
  enum class Kind {
    count,
    any,    // an option may be out of range between steps, and it is the next step that refuses it
    fixed,  // the file must agree with the run
  };
  using NamedMoment = std::pair<std::string, Tensor*>;

  static Tensor take(State& state, const std::string& name, const Shape& shape, DType dtype) {
    const auto taken = state.extract(name);
    if (!taken) return {};
    if (taken.mapped().shape() != shape || taken.mapped().dtype() != dtype)
      fail(R"(the entry "{}" is {} of shape {}, but must be {} of shape {})", name, taken.mapped().dtype(),
           taken.mapped().shape(), dtype, shape);
    return taken.mapped();
  }

  // A group that the schedule has not seen yet is copied as it will be when it has joined.
  void copy_groups() {
    Optimizer& optimizer = run_.optimizer;
    if (run_.schedule != nullptr) {
      run_.schedule->require_groups(optimizer);
      schedule_steps_ = run_.schedule->steps_;
      first_rates_ = run_.schedule->first_rates_;
      while (first_rates_.size() < optimizer.group_count()) first_rates_.push_back(optimizer.lr(first_rates_.size()));
    }
    for (size_t group = 0; group < optimizer.group_count(); ++group) {
      const double factor = OptimizerAccess::factor_due(optimizer, group);
      with_method(optimizer, [&](auto& method, const char* /*name*/) {
        auto options = method.options(group);
        options.lr *= factor;
        groups_.emplace_back(options);
      });
    }
  }

  void find_names() {
    std::unordered_map<const Impl*, std::string> name_of;
    for (const auto& [name, parameter] : run_.model.named_parameters()) name_of[&impl(parameter)] = name;
    for (const detail::OptimizedParameter& parameter : parameters_) {
      const auto named = name_of.find(&impl(parameter.value));
      if (named == name_of.end())
        fail("parameter {} of the optimizer is not one of the model's; list it there", prefixes_.size());
      prefixes_.push_back(fmt::format("optimizer.state.{}.", named->second));
    }
  }

  bool has_momentum(const detail::OptimizedParameter& parameter) const {
    const auto* sgd = std::get_if<SGDOptions>(&groups_[parameter.group]);
    return sgd != nullptr ? sgd->momentum != 0 : lbfgs_ == nullptr;
  }

  std::vector<NamedMoment> moments_of(size_t index) {
    if (lbfgs_ != nullptr) return {};
    std::vector<NamedMoment> moments = {{prefixes_[index] + "first_moment", &parameters_[index].first_moment}};
    if (!std::holds_alternative<SGDOptions>(groups_[0]))
      moments.emplace_back(prefixes_[index] + "second_moment", &parameters_[index].second_moment);
    return moments;
  }

  std::vector<NamedMoment> vectors_of(size_t index) {
    const std::string prefix = fmt::format("optimizer.history.{}.", index);
    return {{prefix + "move", &history_[index].move}, {prefix + "gradient_change", &history_[index].gradient_change}};
  }

  void take_history(State& state) {
    history_.clear();
    const FlatForm form = flat_form_of(parameters_);
    while (std::ssize(history_) < history_size_) {
      history_.emplace_back();
      for (const auto& [name, vector] : vectors_of(history_.size() - 1)) {
        *vector = take(state, name, {form.length}, form.dtype);
        if (!vector->defined()) fail(R"(the file lacks "{}", though its history has {} entries)", name, history_size_);
      }
      const auto product = (history_.back().move.to(float64) * history_.back().gradient_change).sum().item<double>();
      if (!(product > 0 && std::isfinite(product)))
        fail(R"("optimizer.history.{}" has a curvature of {}, which must be positive)", history_.size() - 1, product);
    }
  }

  void take_moments(State& state, size_t index) {
    const detail::OptimizedParameter& parameter = parameters_[index];
    const Tensor& value = parameter.value;
    for (const auto& [name, moment] : moments_of(index)) {
      const Tensor found = take(state, name, value.shape(), computed(value.dtype()));
      if (!found.defined() && parameter.steps > 0 && has_momentum(parameter))
        fail(R"(the file lacks "{}", though that parameter has taken {} steps)", name, parameter.steps);
      if (found.defined() && parameter.steps == 0)
        fail(R"(the file has "{}", though that parameter has taken no step)", name);
      const bool is_of_squares = found.defined() && moment == &parameter.second_moment;
      if (is_of_squares && (found.real() < 0).any().item<bool>()) fail(R"("{}" has a negative element)", name);
      *moment = is_meta(value.device()) ? found : moment_for(value, found);
    }
  }

  // Calls visit(name, number, kind), where the number is a bool, an int64_t or a double that it may change.
  template <class Visit>
  void for_each_number(const Visit& visit) {
    const auto fixed = [&](const std::string& name, auto number) {
      auto copy = static_cast<int64_t>(number);
      visit(name, copy, Kind::fixed);
    };
    const auto bits = [&](const std::string& name, uint64_t& number) {
      auto copy = static_cast<int64_t>(number);
      visit(name, copy, Kind::any);
      number = static_cast<uint64_t>(copy);
    };
    for (size_t i = 0; i < generators_.size(); ++i) {
      const std::string name = i == 0 ? "random" : fmt::format("generators.{}", i - 1);
      bits(name + ".seed", generators_[i].seed);
      bits(name + ".draws", generators_[i].draws);
    }
    visit("step", step_, Kind::count);
    for (size_t group = 0; group < run_.optimizer.group_count(); ++group) {
      const auto option = [&](const char* name, auto& number) {
        visit(fmt::format("optimizer.groups.{}.{}", group, name), number, Kind::any);
      };
      std::visit([&](auto& options) { for_each_option(options, option); }, groups_[group]);
    }
    if (lbfgs_ != nullptr) visit("optimizer.history.size", history_size_, Kind::count);
    for (size_t index = 0; index < parameters_.size(); ++index) {
      fixed(prefixes_[index] + "group", parameters_[index].group);
      visit(prefixes_[index] + "steps", parameters_[index].steps, Kind::count);
    }
    if (run_.schedule != nullptr) visit("schedule.steps", schedule_steps_, Kind::count);
    for (size_t group = 0; group < first_rates_.size(); ++group)
      visit(fmt::format("schedule.first_lr.{}", group), first_rates_[group], Kind::any);
    if (const Batches* batches = run_.batches) {
      fixed("batches.items", batches->items_);
      fixed("batches.size", batches->batch_size_);
      fixed("batches.seed", batches->options_.seed);
      fixed("batches.shuffle", batches->options_.shuffle);
      fixed("batches.drop_last", batches->options_.drop_last);
      visit("batches.taken", batches_taken_, Kind::count);
    }
  }

  const Run& run_;
  int64_t step_ = 0;
  std::vector<Generator> generators_;  // the thread's, and then the run's
  std::vector<GroupOptions> groups_;
  LBFGS* lbfgs_ = dynamic_cast<LBFGS*>(&run_.optimizer);
  std::vector<detail::Secant> history_;
  int64_t history_size_ = 0;
  std::vector<detail::OptimizedParameter> parameters_;
  std::vector<std::string> prefixes_;  // of their entries
  int64_t schedule_steps_ = 0;
  std::vector<double> first_rates_;
  double factor_ = 1;
  int64_t batches_taken_ = 0;
};

State entries_of(const Run& run, int64_t step) {
  if (step < 0) fail("the step cannot be negative, but is {}", step);
  State entries = RunEntries(run).save(step);
  const Listing listing(run.model);
  for (const auto& names : listing.by_tensor()) entries[std::string(of_model) + names[0]->name] = *names[0]->tensor;
  return entries;
}

void write_run(const std::string& path, const Run& run, const State& entries) {
  save_safetensors(
      path, entries,
      {{version_key, std::string(version)}, {method_key, method_of(run.optimizer)}, {complete_key, "true"}});
}

State read_run(const std::string& path, const Run& run) {
  std::map<std::string, std::string> metadata = load_safetensors_metadata(path);
  if (!metadata.contains(version_key))
    fail<FileError>("{}: save_run did not write it; for weights alone, use the module's load()", path);
  if (metadata[version_key] != version)
    fail<FileError>("{}: it has format version {}, and this inlay reads {}; upgrade inlay", path,
                    io::excerpt(metadata[version_key]), version);
  if (metadata[method_key] != method_of(run.optimizer))
    fail("the file's optimizer is {}, but this run's is {}", io::excerpt(metadata[method_key]),
         method_of(run.optimizer));
  State entries = load_safetensors(path);
  if (!metadata.contains(complete_key)) make_complete(entries, run);
  return entries;
}

// Rank 0's buffers serve any number of ranks, since they hold such things as the statistics of batches.
void keep_own_entries(State& entries, const Run& run, int rank, int ranks) {
  std::set<std::string> buffers;
  for (const auto& [name, buffer] : run.model.named_buffers()) buffers.insert(std::string(of_model) + name);
  State own;
  for (const auto& [name, values] : entries) {
    if (!name.starts_with(of_each_rank)) {
      own.emplace(name, values);
      continue;
    }
    const std::string of_one = name.substr(of_each_rank.size());
    const int64_t saved_ranks = values.dim() > 0 ? values.size(0) : 0;
    if (saved_ranks == ranks) {
      own[of_one] = values[rank].clone();
    } else if (!buffers.contains(of_one)) {
      fail("the file has {} for each of {} ranks, but there are {}", io::excerpt(of_one), saved_ranks, ranks);
    }
  }
  entries = std::move(own);
}

int64_t load_into(const Run& run, State entries, const BeforeChanges& before_changes) {
  RunEntries parts(run);
  parts.take_from(entries);
  State weights;
  std::vector<std::string> others;
  for (auto& [name, values] : entries) {
    if (name.starts_with(of_model)) {
      weights[name.substr(of_model.size())] = std::exchange(values, Tensor());
    } else {
      others.push_back(name);
    }
  }
  if (!others.empty()) fail("the file has {}, which this run lacks", some_of(others));
  for (const auto& [name, member] : run.model.state_dict()) {
    if (weights.contains(name) && weights[name].dtype() != member.dtype())
      fail(R"("{}" is {} in the file, but {} in this run)", name, weights[name].dtype(), member.dtype());
  }
  load_into(run.model, std::move(weights), {}, before_changes);
  run.model.zero_grad();
  return parts.restore();
}

void save_run(const std::string& path, const Run& run, int64_t step, Caller caller) {
  const Scope scope("save_run", caller);
  write_run(path, run, entries_of(run, step));
}

int64_t load_run(const std::string& path, const Run& run, Caller caller) {
  const Scope scope("load_run", caller);
  State entries = read_run(path, run);
  keep_own_entries(entries, run, 0, 1);
  return load_into(run, std::move(entries), [] {});
}

}  // namespace inlay::nn
