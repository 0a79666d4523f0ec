// Finds the plan that was made for the same steps before.
#include <pthread.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstring>
#include <mutex>
#include <new>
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
    const auto byte = [](auto field) { return static_cast<uint8_t>(field); };
    const auto uniform = goal.uniform.to_ulong();
    const int ending = 2 * static_cast<int>(goal.ending) + (goal.adds_squares ? 1 : 0);
    add({byte(goal.value), byte(goal.mask), byte(goal.is_one_loop), byte(uniform), byte(uniform >> 8), byte(set),
         byte(goal.reach), byte(ending)});
    for (const Step& step : program.steps) add(word_of(step));
  }
  std::string_view text() const { return {reinterpret_cast<const char*>(words_), size_ * sizeof(uint64_t)}; }
  uint8_t short_hash() const { return hash_ >> 56; }

 private:
  using Word = std::array<uint8_t, sizeof(uint64_t)>;
  static_assert(op::Functors::size <= 256 && max_inputs <= 16 && offsetof(Step, op) == sizeof(Word));

  // The fields before its op. A map has no input, so its op takes that place.
  static Word word_of(const Step& step) {
    Word bytes;
    std::memcpy(bytes.data(), &step, bytes.size());
    if (step.kind == Step::Kind::map) bytes[offsetof(Step, input)] = static_cast<uint8_t>(step.op);
    return bytes;
  }
  void add(Word bytes) {
    const auto word = std::bit_cast<uint64_t>(bytes);
    words_[size_++] = word;
    hash_ = (std::rotl(hash_, 32) ^ word) * 0x9e3779b97f4a7c15;  // Fibonacci hashing
  }

  size_t size_ = 0;
  uint64_t hash_ = 0;
  uint64_t words_[1 + max_steps];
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
  void add(const std::shared_ptr<const Plan>& plan) {
    const std::lock_guard lock(mutex_);
    if (plans_.size() == most_plans) plans_.clear();
    plans_.emplace(plan->key, plan);
  }

 private:
  static constexpr size_t most_plans = 2048;

  KnownPlans() {
    pthread_atfork([] { get().mutex_.lock(); }, [] { get().mutex_.unlock(); }, [] { get().mutex_.unlock(); });
  }

  std::mutex mutex_;
  std::unordered_map<std::string_view, std::shared_ptr<const Plan>> plans_;
};

// The plans that this thread has run lately, which it finds with no lock and no count. They are not in a thread_local,
// since the destructors of others may still run statements.
using RecentPlans = std::array<std::shared_ptr<const Plan>, 256>;

RecentPlans& recent_plans() {
  static const pthread_key_t slot = [] {
    pthread_key_t made;
    const int error = pthread_key_create(&made, [](void* recent) { delete static_cast<RecentPlans*>(recent); });
    if (error != 0) throw std::bad_alloc();
    return made;
  }();
  if (void* known = pthread_getspecific(slot)) return *static_cast<RecentPlans*>(known);
  auto made = std::make_unique<RecentPlans>();
  if (pthread_setspecific(slot, made.get()) != 0) throw std::bad_alloc();
  return *made.release();
}

[[gnu::noinline]] std::shared_ptr<const Plan> shared_plan(std::string_view key, const Program& program,
                                                          const Goal& goal, InstructionSet set) {
  if (std::shared_ptr<const Plan> known = KnownPlans::get().find(key)) return known;
  auto plan = std::make_shared<Plan>(make_plan(program, goal, set));
  plan->key = key;
  KnownPlans::get().add(plan);
  return plan;
}

}  // namespace

const std::shared_ptr<const Plan>& Plan::of(const Program& program, const Goal& goal) {
  const InstructionSet set = instruction_set();
  const PlanKey key(program, goal, set);
  std::shared_ptr<const Plan>& recent = recent_plans()[key.short_hash()];
  if (!recent || recent->key != key.text()) recent = shared_plan(key.text(), program, goal, set);
  return recent;
}

}  // namespace inlay::kernels::cpu
