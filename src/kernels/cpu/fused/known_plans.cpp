// Finds the plan that was made for the same steps before.
#include <pthread.h>

#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>

#include "kernels/cpu/fused/plan.h"

namespace inlay::kernels::cpu {
namespace {

// All that a plan depends on, which leaves out the values of constants.
class PlanKey {
 public:
  PlanKey(const Program& program, const Goal& goal, InstructionSet set) {
    const auto uniform = goal.uniform.to_ulong();
    const int ending = 2 * static_cast<int>(goal.ending) + (goal.adds_squares ? 1 : 0);
    add(goal.value, goal.mask, goal.is_one_loop, uniform, uniform >> 8, set, goal.reach, ending);
    for (const Step& step : program.steps) {
      const int detail = step.kind == Step::Kind::input ? step.input : static_cast<int>(step.op);
      add(step.kind, step.dtype, step.compute, step.arity, step.from[0], step.from[1], step.from[2], detail);
    }
  }
  std::string_view text() const { return {bytes_, size_}; }

 private:
  static_assert(op::Functors::size <= 256 && max_inputs <= 16);

  template <class... Field>
  void add(Field... fields) {
    size_t at = size_;
    ((bytes_[at++] = static_cast<char>(fields)), ...);
    size_ = at;
  }

  size_t size_ = 0;
  char bytes_[8 * (1 + max_steps)];
};

class KnownPlans {
 public:
  static KnownPlans& get() {
    static auto* const cache = new KnownPlans;
    return *cache;
  }

  std::shared_ptr<const Plan> find(std::string_view key) {
    const std::lock_guard lock(mutex_);
    const auto found = plans_.find(key);
    return found != plans_.end() ? found->second : nullptr;
  }
  // A program with so many different statements is too rare to be worth an order of use.
  void add(std::string_view key, std::shared_ptr<const Plan> plan) {
    const std::lock_guard lock(mutex_);
    if (plans_.size() == most_plans) plans_.clear();
    plans_.emplace(key, std::move(plan));
  }

 private:
  static constexpr size_t most_plans = 2048;
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming)
  };

  KnownPlans() {
    pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); }, [] { get().mutex_.unlock(); });
  }

  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Plan>, Hash, std::equal_to<>> plans_;
};

}  // namespace

std::shared_ptr<const Plan> Plan::of(const Program& program, const Goal& goal) {
  const InstructionSet set = instruction_set();
  const PlanKey key(program, goal, set);
  std::shared_ptr<const Plan> plan = KnownPlans::get().find(key.text());
  if (plan) return plan;
  plan = std::make_shared<const Plan>(make_plan(program, goal, set));
  KnownPlans::get().add(key.text(), plan);
  return plan;
}

}  // namespace inlay::kernels::cpu
