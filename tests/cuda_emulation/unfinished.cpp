// Work is done as it is queued, but a real GPU may do it at any time before the host waits. This keeps account of the
// memory that such work would still need.
#include <algorithm>
#include <cstring>
#include <deque>
#include <vector>

#include "emulation.h"

namespace emulation {
namespace {

struct Upload {
  const void* host;
  std::vector<char> bytes;
};

struct Queue {
  std::deque<Upload> unfinished;
  int64_t finished = 0;
};

// Never destroyed, since a tensor may outlive main. AsDevice is their lock.
Queue* const queues = new Queue[device_count];
std::vector<const void*>& used_by_other_streams = *new std::vector<const void*>;

}  // namespace

void start_upload(const void* host, size_t bytes) {
  const bool is_read_later = is_page_locked(host);
  const AsDevice lock;
  if (!is_read_later) {
    ++counts().unstaged_uploads;
    return;
  }
  const auto* first = static_cast<const char*>(host);
  queues[current_device()].unfinished.push_back({host, {first, first + bytes}});
}

int64_t uploads_started() {
  const AsDevice lock;
  const Queue& queue = queues[current_device()];
  return queue.finished + std::ssize(queue.unfinished);
}

void finish_uploads(int64_t count) {
  const AsDevice lock;
  for (Queue& queue = queues[current_device()]; queue.finished < count; ++queue.finished) {
    const Upload& upload = queue.unfinished.front();
    if (std::memcmp(upload.host, upload.bytes.data(), upload.bytes.size()) != 0)
      fail("the source of a copy to the GPU changed before the host had waited for it", upload.host);
    queue.unfinished.pop_front();
  }
}

void finish_other_streams() {
  const AsDevice lock;
  used_by_other_streams.clear();
}

void require_unused_by_other_streams(const void* block) {
  const AsDevice lock;
  if (std::ranges::count(used_by_other_streams, block) > 0) fail("freed memory that another stream still uses", block);
}

extern "C" [[gnu::visibility("default")]] void inlay_emulation_use(const void* block) {
  const AsDevice lock;
  used_by_other_streams.push_back(block);
}

}  // namespace emulation
