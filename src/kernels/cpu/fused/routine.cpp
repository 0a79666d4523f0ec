#include "kernels/cpu/fused/routine.h"

#include <bit>
#include <cstring>

namespace inlay::kernels::cpu {
namespace {

// A dtype of the same width that has a loop for Select.
DType selectable(DType dtype) { return computed(dtype) == dtype ? dtype : int16; }

// A function of the C library, or its vector form, takes about as long as this many additions.
int64_t weight_of(const Step& step) {
  if (step.kind == Step::Kind::cast) return 1;
  const int64_t on_reals = facts_of(step.op).is_costly ? 12 : 1;
  return is_complex(step.compute) ? 4 * on_reals : on_reals;
}

// With no wait for memory to hide, blocks are as long as the first-level cache allows, which spares calls.
int64_t block_bytes_in_cache(int slots) {
  constexpr int64_t longest = 4096;
  constexpr int64_t room = 16384;
  return std::clamp<int64_t>(std::bit_floor<uint64_t>(room / std::max(slots, 1)), Routine::least_block_bytes, longest);
}

}  // namespace

Routine::Routine(const Program& program, int last) : dtype_(program.steps[last].dtype) {
  LoweredSteps steps;
  const int result = steps.include(program, last);
  if (!steps.is_valid()) return;
  const std::vector<int> last_uses = steps.last_uses();
  std::vector<int> places(steps.size());
  SlotPool slots;

  // Constants are written once, so their slots serve for nothing else.
  for (int index = 0; index < steps.size(); ++index) {
    if (steps[index].kind != Step::Kind::constant) continue;
    places[index] = first_slot + slots.take(steps.size(), 0);
    constants_.push_back({places[index], steps[index]});
  }
  calls_.reserve(steps.size());
  int64_t widest = 1;
  for (int index = 0; index < steps.size(); ++index) {
    const Step& step = steps[index];
    widest = std::max(widest, element_size(step.dtype));
    if (step.kind == Step::Kind::input) {
      places[index] = step.input;
      inputs_.set(step.input);
      bytes_read_ += element_size(step.dtype);
    } else if (step.is_computed()) {
      places[index] = first_slot + slots.take(last_uses[index], index);
      add_call(steps, index, places);
    }
  }
  result_ = places[result];
  if (!TileInputs::are_far(program)) block_bytes_ = block_bytes_in_cache(slots.size());
  block_length_ = std::min(tile_capacity, block_bytes_ / widest);
  constexpr int64_t floats_in_a_line = 16;
  const int64_t shares = std::max<int64_t>(1, std::ssize(calls_));
  prefetch_length_ = ceil_div(block_length_, shares * floats_in_a_line) * floats_in_a_line;
  slot_count_ = slots.size();
  fits_ = slots.size() <= max_slots && TileInputs::has_room_for(program);
}

void Routine::add_call(const LoweredSteps& steps, int index, const std::vector<int>& places) {
  const Step& step = steps[index];
  const DType last_operand = steps[step.operands().back()].dtype;
  Call call = {.map = nullptr, .cast = nullptr, .out = places[index], .in = {}};
  for (int k = 0; k < max_arity; ++k) call.in[k] = places[step.from[k < step.arity ? k : 0]];
  if (step.kind == Step::Kind::cast) {
    call.cast = find_cast(step.dtype, last_operand);
  } else {
    call.map = find_loop(step.op, selectable(step.compute)).run;
  }
  calls_.push_back(call);
  arithmetic_ += weight_of(step) * std::max(element_size(step.dtype), element_size(last_operand));
}

bool Routine::prefers_gathering(const Bits& bits) const {
  constexpr int64_t gathering_per_byte = 4;
  const int64_t spared = arithmetic_ * (bits.length - bits.set);
  return bits.is_sparse() || spared > gathering_per_byte * bytes_read_ * bits.length;
}

Runner::Runner(const Routine& routine, TileInputs& inputs) : routine_(routine), inputs_(inputs) {
  for (int place = Routine::first_slot; place < Routine::first_slot + routine.slot_count_; ++place)
    places_[place] = slot(place);
  for (const auto& [place, step] : routine.constants_)
    Streaming(Reach::near).fill(slot(place), step.constant.data(), step.dtype, routine.block_length());
}

// If there is an `out` and a call, the last call writes there.
const std::byte* Runner::run(int64_t first, int64_t count, std::byte* out) {
  const Streams streams = inputs_.point_at(places_, routine_.inputs(), first);
  if (routine_.calls_.empty()) streams.prefetch(0, count);
  int64_t prefetched = 0;
  for (const Routine::Call& call : routine_.calls_) {
    // A little before each call, since a burst would stall until most of it had arrived.
    if (prefetched < count) streams.prefetch(prefetched, routine_.prefetch_length_);
    prefetched += routine_.prefetch_length_;

    const bool is_last = &call == &routine_.calls_.back();
    std::byte* to = is_last && out != nullptr ? out : slot(call.out);
    if (call.map != nullptr) {
      call.map(to, places_[call.in[0]], places_[call.in[1]], places_[call.in[2]], count);
    } else {
      call.cast(to, places_[call.in[0]], count);
    }
  }
  return places_[routine_.result_];
}

void Runner::write(std::byte* out, int64_t count) {
  const int64_t width = element_size(routine_.dtype());
  for (int64_t first = 0; first < count; first += routine_.block_length()) {
    const int64_t length = std::min(routine_.block_length(), count - first);
    const std::byte* values = run(first, length, out + first * width);
    if (routine_.calls_.empty()) std::memmove(out + first * width, values, length * width);
  }
}

const std::byte* Runner::all(std::byte* room, int64_t count) {
  if (routine_.result_ < Routine::first_slot) return inputs_.data(routine_.result_);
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
