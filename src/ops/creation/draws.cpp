#include "ops/creation/draws.h"

#include <mutex>

#include "inlay/random.h"

namespace inlay {

using namespace core;

namespace {

constinit std::mutex shared_mutex;
constinit Generator shared_generator;

// Calls use(the generator that this thread draws from).
template <class Use>
auto with_generator(const Use& use) {
  if (thread_state.generator != nullptr) return use(*thread_state.generator);
  const std::scoped_lock lock(shared_mutex);
  return use(shared_generator);
}

Generator fresh_draw() {
  return with_generator([](Generator& generator) { return Generator{generator.seed, generator.draws++}; });
}

}  // namespace

Generator core::next_draw() { return thread_state.draw_log != nullptr ? thread_state.draw_log->next() : fresh_draw(); }

Generator DrawLog::next() {
  if (!replays_) return draws_.emplace_back(outer_ != nullptr ? outer_->next() : fresh_draw());
  if (replayed_ == draws_.size()) fail("a function that is being run again draws more random numbers than at first");
  return draws_[replayed_++];
}

UseGenerator::UseGenerator(Generator& generator) : before_(std::exchange(thread_state.generator, &generator)) {}
UseGenerator::~UseGenerator() { thread_state.generator = before_; }

Generator random_state() {
  return with_generator([](const Generator& generator) { return generator; });
}

void set_random_state(const Generator& state) {
  with_generator([&](Generator& generator) { generator = state; });
}

void manual_seed(uint64_t seed) { set_random_state({.seed = seed}); }

}  // namespace inlay
