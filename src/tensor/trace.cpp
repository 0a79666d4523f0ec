// Trace, and the spans that fill it.
#include "inlay/trace.h"

#include <chrono>
#include <exception>
#include <list>
#include <memory>

#include "tensor/backends.h"
#include "tensor/scope.h"

namespace inlay {
namespace core {
namespace {

using Clock = std::chrono::steady_clock;

double microseconds(Clock::duration duration) { return std::chrono::duration<double, std::micro>(duration).count(); }

}  // namespace

struct GpuInterval {
  explicit GpuInterval(kernels::GpuBackend& backend) : gpu(backend), from(backend.mark()) {}
  GpuInterval(const GpuInterval&) = delete;
  GpuInterval& operator=(const GpuInterval&) = delete;
  ~GpuInterval() {
    gpu.drop_mark(from);
    if (to != nullptr) gpu.drop_mark(to);
  }

  kernels::GpuBackend& gpu;
  void* from;
  void* to = nullptr;
};

struct Span::Entry {
  TraceEvent event;
  Clock::time_point start;
  std::list<GpuInterval> on_gpus;
  int exceptions = std::uncaught_exceptions();
};

struct TraceLog {
  TraceLog* outer;
  Clock::time_point start = Clock::now();
  std::vector<std::shared_ptr<const Span::Entry>> entries = {};
};

void Span::start(TraceEvent::Kind kind, const char* name, Caller caller, int64_t bytes) {
  auto entry = std::make_unique<Entry>();
  entry->event = {kind, name, caller.file != nullptr ? caller.file : "", caller.line};
  entry->event.bytes = bytes;
  if (kind == TraceEvent::Kind::gradient) entry->event.name += entry->event.name.ends_with('_') ? "grad" : "_grad";
  for (kernels::GpuBackend* gpu : gpus_in_use()) entry->on_gpus.emplace_back(*gpu);
  entry->start = Clock::now();
  entry_ = entry.release();
}

void Span::finish() noexcept try {
  const std::shared_ptr<Entry> entry(entry_);
  if (std::uncaught_exceptions() > entry->exceptions) return;
  entry->event.duration_us = microseconds(Clock::now() - entry->start);
  for (GpuInterval& interval : entry->on_gpus) interval.to = interval.gpu.mark();
  for (TraceLog* log = thread_state.trace; log != nullptr; log = log->outer) log->entries.push_back(entry);
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the op succeeded, and only its entry is lost
}

}  // namespace core

using core::thread_state;

Trace::Trace() : log_(new core::TraceLog{thread_state.trace}) { thread_state.trace = log_; }

Trace::~Trace() {
  core::TraceLog** link = &thread_state.trace;
  while (*link != nullptr && *link != log_) link = &(*link)->outer;
  if (*link == nullptr) return;  // made on another thread, which may still add to the log
  *link = log_->outer;
  delete log_;
}

std::vector<std::string> Trace::ops() const {
  std::vector<std::string> names;
  for (const auto& entry : log_->entries) {
    const TraceEvent& event = entry->event;
    if (event.kind == TraceEvent::Kind::op || event.kind == TraceEvent::Kind::gradient) names.push_back(event.name);
  }
  return names;
}

std::vector<TraceEvent> Trace::events() const {
  std::vector<TraceEvent> events;
  for (const auto& entry : log_->entries) {
    TraceEvent& event = events.emplace_back(entry->event);
    event.start_us = core::microseconds(entry->start - log_->start);
    for (const auto& interval : entry->on_gpus) event.gpu_us += interval.gpu.elapsed_us(interval.from, interval.to);
  }
  return events;
}

}  // namespace inlay
