// Averaging a module's gradients while the backward pass goes on.
#include "inlay/dist/data_parallel.h"

#include "autograd/collector.h"
#include "autograd/record.h"
#include "dist/access.h"
#include "dist/buckets.h"
#include "dist/transfers.h"
#include "inlay/creation.h"
#include "ops/creation/draws.h"

namespace inlay::dist {

using namespace core;

namespace {

// What decides a parameter's place in the buckets.
struct Form {
  bool operator==(const Form&) const = default;

  bool is_averaged = false;
  DType dtype = float32;
  Device device = {};
};

// A pass has a check at its start and another at its end, which meet whatever else a rank that is out of step calls.
// See Note [Early sums] for what lies between them.
class Averager final : public Collector, public std::enable_shared_from_this<Averager> {
 public:
  Averager(ProcessGroup& process_group, const std::vector<Tensor>& parameters, int64_t bucket_bytes)
      : process_group_(&process_group),
        parameters_(parameters),
        bucket_bytes_(bucket_bytes),
        is_owed_(parameters.size()) {}

  // A frozen parameter may be shared with another module, whose DataParallel then has it.
  bool claims(size_t index) {
    return parameters_[index].is_leaf() && claim_gradient(parameters_[index], shared_from_this(), index);
  }

  // Makes the buckets again if a parameter has been moved, frozen or unfrozen. Collective then.
  void follow_the_module() {
    std::vector<Form> forms(parameters_.size());
    std::vector<Tensor> averaged(parameters_.size());
    for (size_t index = 0; index < parameters_.size(); ++index) {
      const Tensor& parameter = parameters_[index];
      if (!claims(index) || !(parameter.requires_grad() || is_owed_[index])) continue;
      forms[index] = {true, parameter.dtype(), parameter.device()};
      averaged[index] = parameter;
    }
    if (forms == forms_) return;
    process_group_->check([&] {
      require_no_pass();
      std::string all;
      for (const Tensor& parameter : averaged) all += parameter.defined() ? described(parameter) : "-";
      return fmt::format("{} trained parameters, whose places, dtypes and devices have hash {:x}",
                         std::ranges::count_if(forms, &Form::is_averaged), std::hash<std::string>()(all));
    });
    buckets_ = Buckets(*process_group_, std::move(averaged), bucket_bytes_);
    forms_ = std::move(forms);
  }

  void begin(const void* pass) override {
    const auto prepare = [&] {
      require_no_pass();
      if (thread_state.grad) fail("DataParallel cannot average gradients that have a graph; use grad() for those");
      results_.assign(parameters_.size(), Tensor());
      late_.assign(parameters_.size(), Tensor());
      if (pauses == 0) buckets_.open();
      return fmt::format("the start of a data-parallel pass over the module of step {}", origin_);
    };
    if (pauses == 0) {
      follow_the_module();
      process_group_->check(prepare);
      if (sums_early_) buckets_.sum_early();
    } else {
      prepare();
      for (size_t index = 0; index < parameters_.size(); ++index)
        is_owed_[index] = is_owed_[index] || parameters_[index].requires_grad();
    }
    pass_ = pass;
    is_end_due_ = pauses == 0;
    failed_checks_ = process_group_->failed_checks();
  }

  void take(size_t index, const Tensor& gradient) override {
    if (!is_end_due_) {
      const Tensor before = parameters_[index].grad();
      results_[index] = before.defined() ? before + gradient : gradient.clone();
    } else if (!forms_[index].is_averaged) {
      fail("parameter {} was unfrozen during the backward pass", index);
    } else if (buckets_.is_settled()) {
      late_[index] = gradient;
    } else {
      buckets_.put(index, gradient);
    }
  }

  void finish() override {
    if (!is_end_due_) return;
    // Whether each parameter has a gradient here, and last, whether any of those is late.
    std::vector<int32_t> uses(parameters_.size() + 1, 0);
    bool is_unusual = false;
    for (size_t index = 0; index < parameters_.size(); ++index) {
      if (!forms_[index].is_averaged) continue;
      uses[index] = buckets_.has(index) || is_left_to_send(index) ? 1 : 0;
      if (!buckets_.has(index) && !buckets_.is_settled()) buckets_.put(index, {});
      if (is_left_to_send(index)) uses.back() = 1;
      is_unusual = is_unusual || uses[index] == 0 || uses.back() == 1;
    }
    const bool is_unusual_anywhere =
        process_group_->check([] { return "the end of a data-parallel pass"; }, is_unusual);
    is_end_due_ = false;
    buckets_.settle();
    if (is_unusual_anywhere) uses = send_sum(*process_group_, tensor(uses)).tensor.to_vector<int32_t>();
    if (uses.back() > 0) sum_late_gradients();
    for (size_t index = 0; index < parameters_.size(); ++index) {
      if (uses[index] > 0) results_[index] = buckets_.mean_of(index);
    }
    is_owed_.assign(parameters_.size(), false);
  }

  void deliver() override {
    for (size_t index = 0; index < parameters_.size(); ++index) {
      if (results_[index].defined()) parameters_[index].set_grad(results_[index]);
    }
    close();
  }

  // The other ranks must hear of the failure, unless it is a check that threw it. Either check settles the buckets.
  void abandon(const void* pass, const std::exception_ptr& cause) noexcept override {
    if (pass != pass_) return;
    if (is_end_due_ && process_group_->failed_checks() == failed_checks_) tell_the_others(cause);
    close();
  }

  int pauses = 0;  // the NoSync guards that live

 private:
  void require_no_pass() const {
    if (pass_ != nullptr) fail("two backward passes reach the module of one DataParallel at once");
  }

  bool is_left_to_send(size_t index) const {
    if (!forms_[index].is_averaged || buckets_.has(index)) return false;
    return late_[index].defined() || parameters_[index].grad().defined();
  }

  // The pass had another collective, which later ones are likely to have too. They send each gradient once, at the end.
  void sum_late_gradients() {
    sums_early_ = false;
    std::optional<Buckets> second;
    process_group_->check([&] {
      second = buckets_;
      second->open();
      for (size_t index = 0; index < parameters_.size(); ++index) {
        if (is_left_to_send(index)) second->put(index, late_[index]);
      }
      return "the late gradients of a data-parallel pass";
    });
    second->settle();
    buckets_.add(*second);
  }

  void tell_the_others(const std::exception_ptr& cause) noexcept {
    try {
      process_group_->check([&]() -> std::string { std::rethrow_exception(cause); });
    } catch (...) {  // NOLINT(bugprone-empty-catch): it is the cause, which the pass throws
    }
  }

  void close() {
    pass_ = nullptr;
    is_end_due_ = false;
    results_.clear();
    late_.clear();
    buckets_.close();
  }

  Ref<ProcessGroup> process_group_;
  std::vector<Tensor> parameters_;
  int64_t bucket_bytes_;
  int64_t origin_ = process_group_->traffic().checks;  // which tells it from any other, on every rank
  std::vector<Form> forms_;                            // for which the buckets were made
  Buckets buckets_ = {*process_group_, {}, bucket_bytes_};
  std::vector<bool> is_owed_;  // whether it was trained under NoSync, and so is averaged even if it is frozen now
  bool sums_early_ = true;

  const void* pass_ = nullptr;
  bool is_end_due_ = false;
  int64_t failed_checks_ = 0;    // when the pass began
  std::vector<Tensor> late_;     // gradients that came when the buckets were settled
  std::vector<Tensor> results_;  // the new gradients; undefined for one that stays as it is
};

// What a DataParallel shares with its copies and guards. The parameters hold the averager weakly.
struct ParallelState final : Counted {
  ParallelState(std::shared_ptr<Averager> shared, int rank) : averager(std::move(shared)), own_dropout(rank) {}

  std::shared_ptr<Averager> averager;
  DrawsForReplica own_dropout;
};

void add_pauses(const detail::CountedHandle& state, int change) {
  if (state.get() != nullptr) static_cast<ParallelState*>(state.get())->averager->pauses += change;
}

void copy_from_first_rank(ProcessGroup& process_group, const nn::NamedTensors& members) {
  const Unrecorded unrecorded;
  for (const auto& [name, member] : members) {
    const Tensor first = send_from(process_group, member, 0).tensor;
    if (process_group.rank() != 0) member.copy_(first);
  }
}

}  // namespace

DataParallel::DataParallel(const nn::Module& module, const Group& group, const DataParallelOptions& options,
                           Caller caller) {
  const Scope scope("DataParallel", caller);
  ProcessGroup& process_group = Access::process_group(group);
  nn::NamedTensors members = module.named_parameters();
  std::ranges::move(module.named_buffers(), std::back_inserter(members));
  process_group.check([&] {
    if (options.bucket_bytes < 1) fail("bucket_bytes must be positive, not {}", options.bucket_bytes);
    return fmt::format("{} parameters and buffers, and buckets of {} bytes", members.size(), options.bucket_bytes);
  });
  // All before the first is overwritten.
  for (const auto& member : members) {
    process_group.check([&] {
      const auto& [name, values] = member;
      const Unrecorded unrecorded;
      if (process_group.size() > 1) const Write would_be(values, {});  // which refuses what cannot be written
      return fmt::format(R"("{}", {} {})", name, values.requires_grad() ? "trained" : "fixed", described(values));
    });
  }
  if (process_group.size() == 1) return;

  const std::vector<Tensor> parameters = module.parameters();
  const auto averager = std::make_shared<Averager>(process_group, parameters, options.bucket_bytes);
  state_ = detail::CountedHandle(make_ref<ParallelState>(averager, process_group.rank()).leak());
  process_group.check([&] {
    for (size_t index = 0; index < parameters.size(); ++index) {
      const bool is_trained = parameters[index].is_leaf() && parameters[index].requires_grad();
      if (is_trained && !averager->claims(index))
        fail("another DataParallel averages the gradient of parameter {} already", index);
    }
    return "a module of its own";
  });
  averager->follow_the_module();
  copy_from_first_rank(process_group, members);
}

DataParallel::NoSync::NoSync(const DataParallel& parallel) : state_(parallel.state_) { add_pauses(state_, 1); }

DataParallel::NoSync::~NoSync() { add_pauses(state_, -1); }

}  // namespace inlay::dist
