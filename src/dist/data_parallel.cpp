// Averaging a module's gradients while the backward pass goes on.
#include "inlay/dist/data_parallel.h"

#include "autograd/collector.h"
#include "autograd/record.h"
#include "dist/access.h"
#include "dist/buckets.h"
#include "dist/transfers.h"
#include "inlay/creation.h"

namespace inlay::dist {

using namespace core;

namespace {

// A pass has a check at its start and another at its end. Both are on the user's group, so that they meet
// whatever else a rank that is out of step calls there. The sums between them have a team of their own, since ranks may
// start them at different points of the pass.
class Averager final : public Collector {
 public:
  Averager(Team& team, const std::vector<Tensor>& parameters, int64_t bucket_bytes)
      : team_(team), parameters_(parameters), buckets_(team.twin(), parameters, bucket_bytes) {}

  void begin(const void* pass) override {
    const auto prepare = [&] {
      if (pass_ != nullptr) fail("two backward passes reach the module of one DataParallel at once");
      if (thread_state.grad) fail("DataParallel cannot average gradients that have a graph; use grad() for those");
      results_.assign(parameters_.size(), Tensor());
      if (pauses == 0) buckets_.open();
      return fmt::format("the start of a data-parallel pass over the module of step {}", origin_);
    };
    if (pauses == 0) {
      team_.check(prepare);
    } else {
      prepare();
    }
    pass_ = pass;
    are_sums_due_ = pauses == 0;
    failed_checks_ = team_.failed_checks();
  }

  void take(size_t index, const Tensor& gradient) override {
    if (are_sums_due_) {
      buckets_.put(index, gradient);
      return;
    }
    const Tensor before = parameters_[index].grad();
    results_[index] = before.defined() ? before + gradient : gradient.clone();
  }

  void finish() override {
    if (!are_sums_due_) return;
    // Whether each parameter has a gradient here.
    std::vector<int32_t> uses(parameters_.size(), 1);
    bool lacks_any = false;
    for (size_t index = 0; index < parameters_.size(); ++index) {
      if (buckets_.has(index)) continue;
      uses[index] = parameters_[index].grad().defined() ? 1 : 0;
      lacks_any = lacks_any || uses[index] == 0;
      buckets_.put(index, {});
    }
    const bool some_rank_lacks_any = team_.check([] { return "the end of a data-parallel pass"; }, lacks_any);
    are_sums_due_ = false;
    buckets_.wait();
    if (some_rank_lacks_any) uses = send_sum(team_, tensor(uses)).tensor.to_vector<int32_t>();
    for (size_t index = 0; index < parameters_.size(); ++index) {
      if (uses[index] > 0) results_[index] = buckets_.mean_of(index);
    }
  }

  void deliver() override {
    for (size_t index = 0; index < parameters_.size(); ++index) {
      if (results_[index].defined()) parameters_[index].set_grad(results_[index]);
    }
    close();
  }

  // The other ranks will wait for every sum, and must hear of the failure, unless it is a check that threw it.
  void abandon(const void* pass, const std::exception_ptr& cause) noexcept override {
    if (pass != pass_) return;
    if (are_sums_due_) {
      buckets_.start_all();
      if (team_.failed_checks() == failed_checks_) tell_the_others(cause);
      buckets_.wait();
    }
    close();
  }

  int pauses = 0;  // the NoSync guards that live

 private:
  void tell_the_others(const std::exception_ptr& cause) noexcept {
    try {
      team_.check([&]() -> std::string { std::rethrow_exception(cause); });
    } catch (...) {  // NOLINT(bugprone-empty-catch): it is the cause, which the pass throws
    }
  }

  void close() {
    pass_ = nullptr;
    are_sums_due_ = false;
    results_.clear();
    buckets_.close();
  }

  Team& team_;
  std::vector<Tensor> parameters_;
  Buckets buckets_;
  int64_t origin_ = team_.traffic().checks;  // which tells it from any other, on every rank

  const void* pass_ = nullptr;
  bool are_sums_due_ = false;
  int64_t failed_checks_ = 0;    // when the pass began
  std::vector<Tensor> results_;  // the new gradients; undefined for one that stays as it is
};

// What a DataParallel shares with its copies and guards. The parameters hold the averager weakly.
struct ParallelState final : Counted {
  explicit ParallelState(std::shared_ptr<Averager> shared) : averager(std::move(shared)) {}

  std::shared_ptr<Averager> averager;
};

void add_pauses(const detail::CountedHandle& state, int change) {
  if (state.get() != nullptr) static_cast<ParallelState*>(state.get())->averager->pauses += change;
}

std::vector<Tensor> trained_among(const std::vector<Tensor>& parameters) {
  std::vector<Tensor> trained;
  std::ranges::copy_if(parameters, std::back_inserter(trained), [](const Tensor& x) { return x.requires_grad(); });
  return trained;
}

void copy_from_first_rank(Team& team, const nn::NamedTensors& members) {
  const Unrecorded unrecorded;
  for (const auto& [name, member] : members) {
    const Tensor first = send_from(team, member, 0).tensor;
    if (team.rank() != 0) member.copy_(first);
  }
}

}  // namespace

DataParallel::DataParallel(const nn::Module& module, const Group& group, const DataParallelOptions& options,
                           Caller caller) {
  const Scope scope("DataParallel", caller);
  Team& team = Access::team(group);
  nn::NamedTensors members = module.named_parameters();
  std::ranges::move(module.named_buffers(), std::back_inserter(members));
  team.check([&] {
    if (options.bucket_bytes < 1) fail("bucket_bytes must be positive, not {}", options.bucket_bytes);
    return fmt::format("{} parameters and buffers, and buckets of {} bytes", members.size(), options.bucket_bytes);
  });
  // All before the first is overwritten.
  for (const auto& member : members) {
    team.check([&] {
      const auto& [name, values] = member;
      if (is_meta(values.device())) fail(R"("{}" is on meta; load the module first)", name);
      require_writable(impl(values));
      return fmt::format(R"("{}", {} {})", name, values.requires_grad() ? "trained" : "fixed", described(values));
    });
  }
  if (team.size() == 1) return;

  const std::vector<Tensor> trained = trained_among(module.parameters());
  const auto averager = std::make_shared<Averager>(team, trained, options.bucket_bytes);
  state_ = detail::CountedHandle(make_ref<ParallelState>(averager).leak());
  team.check([&] {
    for (size_t index = 0; index < trained.size(); ++index) set_collector(trained[index], averager, index);
    return "a module of its own";
  });
  copy_from_first_rank(team, members);
}

DataParallel::NoSync::NoSync(const DataParallel& parallel) : state_(parallel.state_) { add_pauses(state_, 1); }

DataParallel::NoSync::~NoSync() { add_pauses(state_, -1); }

}  // namespace inlay::dist
