#include "kernels/cpu/fused/routine.h"

#include <bit>
#include <cstring>

namespace inlay::kernels::cpu {
namespace {

// With no wait for memory to hide, blocks are as long as the first-level cache allows, which spares calls.
int64_t block_bytes_in_cache(int slots) {
  const int64_t longest = slots <= 1 ? 16384 : 4096;
  constexpr int64_t room = 16384;
  return std::clamp<int64_t>(std::bit_floor<uint64_t>(room / std::max(slots, 1)), Routine::least_block_bytes, longest);
}

}  // namespace

Routine::Routine(const Program& program, int last)
    : plan_(Plan::of(program, {last})), steps_(program.steps), dtype_(steps_[last].dtype) {
  if (!TileInputs::are_far(program)) block_bytes_ = block_bytes_in_cache(plan_->slot_count);
  block_length_ = std::min(tile_capacity, block_bytes_ / plan_->widest);
  constexpr int64_t floats_in_a_line = 16;
  const int64_t shares = std::max<int64_t>(1, std::ssize(plan_->calls));
  prefetch_length_ = ceil_div(block_length_, shares * floats_in_a_line) * floats_in_a_line;
  fits_ = plan_->fits && TileInputs::has_room_for(program);
}

bool Routine::prefers_gathering(const Bits& bits) const {
  constexpr int64_t gathering_per_byte = 4;
  const int64_t spared = plan_->arithmetic * (bits.length - bits.set);
  return bits.is_sparse() || spared > gathering_per_byte * plan_->bytes_read * bits.length;
}

Runner::Runner(const Routine& routine, TileInputs& inputs) : routine_(routine), plan_(*routine.plan_), inputs_(inputs) {
  for (int place = Plan::first_slot; place < Plan::first_slot + plan_.slot_count; ++place) places_[place] = slot(place);
  const std::span<const Step> steps = routine.steps_;
  for (size_t index = 0; index < steps.size(); ++index)
    places_[Plan::first_constant + index] = steps[index].constant.data();
  for (const auto& [index, place] : plan_.repeated)
    Streaming(Reach::near).fill(slot(place), steps[index].constant.data(), steps[index].dtype, routine.block_length());
}

// If there is an `out` and a call, the last call writes there.
const std::byte* Runner::run(int64_t first, int64_t count, std::byte* out) {
  const Streams streams = inputs_.point_at(places_, routine_.inputs(), first);
  if (plan_.calls.empty()) streams.prefetch(0, count);
  int64_t prefetched = 0;
  for (const Plan::Call& call : plan_.calls) {
    // A little before each call, since a burst would stall until most of it had arrived.
    if (prefetched < count) streams.prefetch(prefetched, routine_.prefetch_length_);
    prefetched += routine_.prefetch_length_;

    const bool is_last = &call == &plan_.calls.back();
    std::byte* to = is_last && out != nullptr ? out : slot(call.places.back());
    if (call.loop) {
      run_emitted(call, to, count);
    } else if (call.map != nullptr) {
      call.map(to, places_[call.places[0]], places_[call.places[1]], places_[call.places[2]], count);
    } else {
      call.cast(to, places_[call.places[0]], count);
    }
  }
  return places_[plan_.result];
}

void Runner::run_emitted(const Plan::Call& call, std::byte* last_result, int64_t count) const {
  if (count == 0) return;
  Rows rows;
  rows.width = count;
  rows.height = 1;
  const size_t last = call.places.size() - 1;
  for (size_t k = 0; k < last; ++k) rows.streams[k] = {places_[call.places[k]], 0};
  rows.streams[last] = {last_result, 0};
  call.loop->run(rows);
}

void Runner::write(std::byte* out, int64_t count) {
  const int64_t width = element_size(routine_.dtype());
  for (int64_t first = 0; first < count; first += routine_.block_length()) {
    const int64_t length = std::min(routine_.block_length(), count - first);
    const std::byte* values = run(first, length, out + first * width);
    if (plan_.calls.empty()) std::memmove(out + first * width, values, length * width);
  }
}

const std::byte* Runner::all(std::byte* room, int64_t count) {
  if (plan_.result < Plan::first_slot) return inputs_.data(plan_.result);
  write(room, count);
  return room;
}

void Runner::write_set(std::byte* out, const Bits& bits) {
  if (routine_.prefers_gathering(bits)) {
    inputs_.keep_set(routine_.inputs(), bits);
    write(out, bits.set);
    return;
  }
  TileBuffer room;
  mask_loops().of(routine_.dtype()).compress(out, nullptr, all(room.bytes, bits.length), bits, Reach::near);
}

}  // namespace inlay::kernels::cpu
