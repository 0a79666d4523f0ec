// A training run in one file. docs/training.md has the format.
#include <unordered_map>

#include "inlay/creation.h"
#include "inlay/io.h"
#include "inlay/training.h"
#include "io/source.h"
#include "nn/listing.h"
#include "nn/loading.h"

namespace inlay {

struct detail::OptimizerAccess {
  static std::vector<OptimizedParameter>& parameters(Optimizer& optimizer) { return optimizer.parameters_; }
};

namespace nn {

using namespace core;

namespace {

constexpr const char* version_key = "inlay.run.version";
constexpr const char* method_key = "inlay.run.optimizer";
constexpr std::string_view version = "1";
constexpr std::string_view of_model = "model.";

const char* method_of(Optimizer& optimizer) { return dynamic_cast<SGD*>(&optimizer) != nullptr ? "SGD" : "AdamW"; }

}  // namespace

// Names each part of a run but the model. One list serves to save them, to check a file, and to restore them.
class RunEntries {
 public:
  explicit RunEntries(const Run& run) : random_(random_state()) {
    add_generator("random", random_);
    for (size_t i = 0; i < run.generators.size(); ++i) {
      if (run.generators[i] == nullptr) fail("generator {} is null", i);
      add_generator(fmt::format("generators.{}", i), *run.generators[i]);
    }
    add("step", step);
    add_options(run.optimizer);
    add_parameters(run);
    if (run.schedule != nullptr) {
      add("schedule.steps", run.schedule->steps_);
      for (size_t group = 0; group < run.schedule->first_rates_.size(); ++group)
        add(fmt::format("schedule.first_lr.{}", group), run.schedule->first_rates_[group]);
    }
    if (run.batches != nullptr) add_batches(*run.batches);
  }
  RunEntries(const RunEntries&) = delete;
  RunEntries& operator=(const RunEntries&) = delete;

  void save_to(State& state) const {
    for (const Number& number : numbers_) state[number.name] = number.value;
    for (const Moment& moment : moments_) {
      if (moment.place->defined()) state[moment.name] = *moment.place;
    }
  }

  // Takes its entries out of the state and checks them. It changes nothing of the run.
  void take_from(State& state) {
    for (Number& number : numbers_) {
      const Tensor found = take(state, number.name, {}, number.value.dtype());
      if (!found.defined()) fail(R"(the file lacks "{}", so it is of another kind of run)", number.name);
      if (!number.restore && !found.equal(number.value))
        fail(R"("{}" is {} in the file, but {} in this run)", number.name, found.item<int64_t>(),
             number.value.item<int64_t>());
      if (number.is_count && found.item<int64_t>() < 0) fail(R"("{}" is negative)", number.name);
      number.value = found;
    }
    for (Moment& moment : moments_) {
      const Tensor found = take(state, moment.name, moment.like.shape(), computed(moment.like.dtype()));
      moment.loaded = found.defined() ? found.to(moment.like.device()) : found;
    }
  }

  void restore() {
    for (const Number& number : numbers_) {
      if (number.restore) number.restore(number.value);
    }
    for (const Moment& moment : moments_) *moment.place = moment.loaded;
    set_random_state(random_);
  }

  int64_t step = 0;

 private:
  struct Number {
    std::string name;
    Tensor value;
    std::function<void(const Tensor&)> restore;  // empty for one that must be as it is
    bool is_count = false;
  };
  // Undefined until its parameter has had a gradient.
  struct Moment {
    std::string name;
    Tensor* place;
    Tensor like;
    Tensor loaded = {};
  };

  static Tensor take(State& state, const std::string& name, const Shape& shape, DType dtype) {
    const auto taken = state.extract(name);
    if (!taken) return {};
    if (taken.mapped().shape() != shape || taken.mapped().dtype() != dtype)
      fail(R"(the entry "{}" is {} of shape {}, but must be {} of shape {})", name, taken.mapped().dtype(),
           taken.mapped().shape(), dtype, shape);
    return taken.mapped();
  }

  template <class T>
  void add(const std::string& name, T& field) {
    const auto restore = [&field](const Tensor& saved) { field = saved.item<T>(); };
    numbers_.push_back({name, full({}, field, {detail::dtype_of<T>()}), restore, std::is_same_v<T, int64_t>});
  }
  void add_fixed(const std::string& name, int64_t value) { numbers_.push_back({name, tensor(value), {}}); }

  void add_generator(const std::string& name, Generator& generator) {
    for (const auto& [field, place] : {std::pair{".seed", &generator.seed}, {".draws", &generator.draws}}) {
      const auto restore = [to = place](const Tensor& saved) { *to = static_cast<uint64_t>(saved.item<int64_t>()); };
      numbers_.push_back({name + field, tensor(static_cast<int64_t>(*place)), restore});
    }
  }

  void add_options(Optimizer& optimizer) {
    for (size_t group = 0; group < optimizer.group_count(); ++group) {
      const std::string prefix = fmt::format("optimizer.groups.{}.", group);
      add(prefix + "lr", optimizer.lr(group));
      if (auto* sgd = dynamic_cast<SGD*>(&optimizer)) {
        add(prefix + "momentum", sgd->options(group).momentum);
        add(prefix + "dampening", sgd->options(group).dampening);
        add(prefix + "weight_decay", sgd->options(group).weight_decay);
        add(prefix + "nesterov", sgd->options(group).nesterov);
      } else {
        AdamWOptions& options = dynamic_cast<AdamW&>(optimizer).options(group);
        add(prefix + "beta1", options.beta1);
        add(prefix + "beta2", options.beta2);
        add(prefix + "eps", options.eps);
        add(prefix + "weight_decay", options.weight_decay);
      }
    }
  }

  void add_parameters(const Run& run) {
    std::unordered_map<const Impl*, std::string> name_of;
    for (const auto& [name, parameter] : run.model.named_parameters()) name_of[&impl(parameter)] = name;
    std::vector<detail::OptimizedParameter>& parameters = detail::OptimizerAccess::parameters(run.optimizer);
    for (size_t index = 0; index < parameters.size(); ++index) {
      detail::OptimizedParameter& parameter = parameters[index];
      const auto named = name_of.find(&impl(parameter.value));
      if (named == name_of.end())
        fail(
            "parameter {} of the optimizer is not one of the model's; list it there, and make the optimizer after to()",
            index);
      if (is_meta(parameter.value.device()))
        fail(R"("{}" is on meta; make a model that is to be trained without ShapesOnly)", named->second);
      const std::string prefix = fmt::format("optimizer.state.{}.", named->second);
      add_fixed(prefix + "group", static_cast<int64_t>(parameter.group));
      add(prefix + "steps", parameter.steps);
      moments_.push_back({prefix + "first_moment", &parameter.first_moment, parameter.value});
      moments_.push_back({prefix + "second_moment", &parameter.second_moment, parameter.value});
    }
  }

  void add_batches(Batches& batches) {
    add_fixed("batches.items", batches.items_);
    add_fixed("batches.size", batches.batch_size_);
    add_fixed("batches.seed", static_cast<int64_t>(batches.options_.seed));
    add_fixed("batches.shuffle", batches.options_.shuffle ? 1 : 0);
    add_fixed("batches.drop_last", batches.options_.drop_last ? 1 : 0);
    const auto restore = [&batches](const Tensor& saved) {
      batches.taken_ = saved.item<int64_t>();
      batches.order_ = Tensor();
    };
    numbers_.push_back({"batches.taken", tensor(batches.taken_), restore, true});
  }

  Generator random_;
  std::vector<Number> numbers_;
  std::vector<Moment> moments_;
};

void save_run(const std::string& path, const Run& run, int64_t step, Caller caller) {
  const Scope scope("save_run", caller);
  if (step < 0) fail("the step cannot be negative, but is {}", step);
  State state;
  RunEntries(run).save_to(state);
  state["step"] = tensor(step);
  const Listing listing(run.model);
  for (const auto& names : listing.by_tensor()) state[std::string(of_model) + names[0]->name] = *names[0]->tensor;
  save_safetensors(path, state, {{version_key, std::string(version)}, {method_key, method_of(run.optimizer)}});
}

int64_t load_run(const std::string& path, const Run& run, Caller caller) {
  const Scope scope("load_run", caller);
  return load_into(run, path, [] {});
}

int64_t load_into(const Run& run, const std::string& path, const BeforeChanges& before_changes) {
  std::map<std::string, std::string> metadata = load_safetensors_metadata(path);
  if (!metadata.contains(version_key))
    fail<FileError>("{}: save_run did not write it; for weights alone, use the module's load()", path);
  if (metadata[version_key] != version)
    fail<FileError>("{}: it has format version {}, and this inlay reads {}; upgrade inlay", path,
                    io::excerpt(metadata[version_key]), version);
  if (metadata[method_key] != method_of(run.optimizer))
    fail("the file's optimizer is {}, but this run's is {}", io::excerpt(metadata[method_key]),
         method_of(run.optimizer));

  State state = load_safetensors(path);
  RunEntries entries(run);
  entries.take_from(state);
  State weights;
  std::vector<std::string> others;
  for (auto& [name, values] : state) {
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
  entries.restore();
  return entries.step;
}

}  // namespace nn
}  // namespace inlay
