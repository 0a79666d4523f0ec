// Runs a grid one block at a time, with a fiber for each thread.
#include <ucontext.h>

#include <array>
#include <csetjmp>
#include <vector>

#include "emulation.h"

namespace emulation {
namespace {

constexpr unsigned warp_size = 32;
constexpr unsigned most_threads = 1024;
constexpr size_t stack_bytes = 64 * 1024 + 64;  // not a power of two, so that the stacks do not share cache sets

enum class State { finished, at_barrier, at_warp_operation };

struct Fiber {
  std::jmp_buf resume;
  bool started = false;
  State state = State::finished;
  uint64_t offered = 0;
};

struct Scheduler {
  std::vector<std::byte> stacks = std::vector<std::byte>(most_threads * stack_bytes);
  std::array<Fiber, most_threads> fibers;
  std::array<uint64_t, warp_size> exchanged = {};
  std::jmp_buf resume = {};
  unsigned thread = 0;
  unsigned block = 0;
  unsigned blocks = 0;
  bool backwards = false;
  int votes = 0;
};
Scheduler& scheduler = *new Scheduler;

// swapcontext would make a system call at every switch.
[[gnu::noinline]] void give_way(State state) {
  Fiber& fiber = scheduler.fibers[scheduler.thread];
  fiber.state = state;
  if (_setjmp(fiber.resume) == 0) _longjmp(scheduler.resume, 1);
}

void run_threads_forever() {
  for (;; give_way(State::finished)) running().kernel->run(running().kernel->arguments);
}

[[gnu::noinline]] void resume(unsigned thread) {
  scheduler.thread = thread;
  if (_setjmp(scheduler.resume) != 0) return;
  Fiber& fiber = scheduler.fibers[thread];
  if (fiber.started) _longjmp(fiber.resume, 1);
  fiber.started = true;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = &scheduler.stacks[thread * stack_bytes], .ss_flags = 0, .ss_size = stack_bytes};
  makecontext(&context, run_threads_forever, 0);
  setcontext(&context);
}

unsigned in_turn(unsigned i, unsigned count) { return scheduler.backwards ? count - 1 - i : i; }

// Stricter than a GPU, which lets some lanes finish early.
State run_warp(unsigned first) {
  for (;;) {
    for (unsigned lane = 0; lane < warp_size; ++lane) resume(first + in_turn(lane, warp_size));
    const State state = scheduler.fibers[first].state;
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      if (scheduler.fibers[first + lane].state != state)
        fail("a warp's lanes did not all reach a warp operation or barrier");
      scheduler.exchanged[lane] = scheduler.fibers[first + lane].offered;
    }
    if (state != State::at_warp_operation) return state;
  }
}

void run_block(unsigned warps) {
  running().block_start = running().phase + 1;
  for (unsigned waiting = warps; waiting > 0;) {
    ++running().phase;
    waiting = 0;
    for (unsigned warp = 0; warp < warps; ++warp)
      if (run_warp(in_turn(warp, warps) * warp_size) == State::at_barrier) ++waiting;
    if (waiting != 0 && waiting != warps) fail("a block's warps did not all reach a barrier");
  }
}

void exchange(unsigned mask, uint64_t mine) {
  if (mask != ~0U) fail("only operations on whole warps are emulated");
  scheduler.fibers[scheduler.thread].offered = mine;
  give_way(State::at_warp_operation);
}

}  // namespace

void run_grid(unsigned blocks, unsigned threads, const Kernel& kernel) {
  if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > most_threads || threads % warp_size != 0)
    fail("a grid is outside CUDA's limits");
  const AsDevice device;
  // The order changes from launch to launch, as a GPU's may, so that a result that depends on it shows.
  scheduler.backwards = (++counts().launches * uint64_t{0x9e3779b97f4a7c15}) >> 63 != 0;
  scheduler.blocks = blocks;
  running().kernel = &kernel;
  running().stacks = scheduler.stacks.data();
  running().stack_bytes = scheduler.stacks.size();
  for (unsigned block = 0; block < blocks; ++block) {
    scheduler.block = in_turn(block, blocks);
    run_block(threads / warp_size);
  }
  running().kernel = nullptr;
}

Index thread_in_block() { return {scheduler.thread}; }
Index block_in_grid() { return {scheduler.block}; }
Index blocks_in_grid() { return {scheduler.blocks}; }
void barrier() { give_way(State::at_barrier); }

bool barrier_with_vote(bool vote) {
  if (scheduler.thread == 0) scheduler.votes = 0;
  barrier();
  scheduler.votes += vote ? 1 : 0;
  barrier();
  const bool any = scheduler.votes > 0;
  barrier();
  return any;
}

uint64_t value_of_lane(unsigned mask, uint64_t mine, int lane) {
  exchange(mask, mine);
  return lane < 0 ? mine : scheduler.exchanged[lane % warp_size];
}

unsigned lanes_with_value(unsigned mask, uint64_t mine) {
  exchange(mask, mine);
  unsigned lanes = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane) lanes |= (scheduler.exchanged[lane] == mine ? 1U : 0U) << lane;
  return lanes;
}

}  // namespace emulation
