// The CPU's memory. The system must zero every fresh page, which costs more than most ops do, so large blocks are kept
// for reuse.
#pragma once

#include <cstdint>

namespace inlay::kernels::cpu {

// Aligned to 64 bytes; null if there is no room.
void* take_block(int64_t bytes);
void give_block(void* block, int64_t bytes) noexcept;

void free_cached_blocks();
int64_t bytes_in_cached_blocks();

// Whether the process could map this much more now, as a limit such as `ulimit -v` may forbid. It is for libraries that
// hang or end the process when they cannot.
bool has_room_for(int64_t bytes);

}  // namespace inlay::kernels::cpu
