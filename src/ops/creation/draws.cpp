#include "ops/creation/draws.h"

#include <mutex>

#include "tensor/dry_run.h"

namespace inlay {

using namespace core;

namespace {

constinit std::mutex shared_mutex;
constinit Generator shared_generator;
constinit DrawsForReplica* newest_replica = nullptr;  // guarded by that mutex too

// Calls use(the generator that this thread draws from).
template <class Use>
auto with_generator(const Use& use) {
  if (thread_state.generator != nullptr) return use(actual_state(*thread_state.generator));
  const std::scoped_lock lock(shared_mutex);
  return use(actual_state(shared_generator));
}

int present_replica() {
  const std::scoped_lock lock(shared_mutex);
  return newest_replica != nullptr ? newest_replica->replica : 0;
}

Generator fresh_draw(Draw kind) {
  Generator drawn = with_generator([](Generator& generator) { return Generator{generator.seed, generator.draws++}; });
  const DrawsForPart* present_part = thread_state.drawing_part;
  if (present_part != nullptr && !present_part->part) return drawn;
  // Large odd steps, so as never to meet the seeds that programs choose, such as seed + rank.
  if (present_part != nullptr && kind != Draw::one_number) drawn.seed += 0x9e3779b97f4a7c15 * *present_part->part;
  if (kind == Draw::dropout) drawn.seed += 0xd1b54a32d192ed03 * present_replica();
  return drawn;
}

}  // namespace

Generator core::next_draw(Draw kind) {
  return thread_state.draw_log != nullptr ? thread_state.draw_log->next(kind) : fresh_draw(kind);
}

DrawsForPart::DrawsForPart(std::optional<int> number)
    : part(number), outer_(std::exchange(thread_state.drawing_part, this)) {}
DrawsForPart::~DrawsForPart() { thread_state.drawing_part = outer_; }

DrawsForReplica::DrawsForReplica(int number) : replica(number) {
  const std::scoped_lock lock(shared_mutex);
  older_ = std::exchange(newest_replica, this);
}

// They may end in any order.
DrawsForReplica::~DrawsForReplica() {
  const std::scoped_lock lock(shared_mutex);
  DrawsForReplica** link = &newest_replica;
  while (*link != this) link = &(*link)->older_;
  *link = older_;
}

Generator DrawLog::next(Draw kind) {
  if (!replays_) return draws_.emplace_back(outer_ != nullptr ? outer_->next(kind) : fresh_draw(kind));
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
