// Which op this thread is running, and for which line of the user's. Errors, traces and graph nodes all ask here.
#pragma once

#include <fmt/format.h>

#include <string>
#include <utility>

#include "inlay/device.h"
#include "inlay/generator.h"
#include "inlay/shape.h"
#include "inlay/trace.h"
#include "kernels/fault.h"

namespace inlay::core {

class DrawLog;
class DrawsForPart;
class DryRun;
class StandIns;
struct Level;

struct ThreadState {
  kernels::Site site = {};         // the op that the user called; all null outside any
  const char* inner_op = nullptr;  // the op that it is running in its turn
  TraceLog* trace = nullptr;
  bool grad = true;
  bool anomaly = false;
  bool fusion = true;
  bool makes_shapes_only = false;  // see nn::ShapesOnly
  bool is_unrecorded = false;      // see Unrecorded
  bool runs_own_code = false;      // whether the next op is to run as it is, though it is given a proxy
  bool is_differentiated = false;  // whether grad(f), jacobian or hessian is running the user's function
  Level* level = nullptr;          // the innermost transform; see Note [Proxies]
  Generator* generator = nullptr;  // in place of the program's
  DrawLog* draw_log = nullptr;
  const DrawsForPart* drawing_part = nullptr;
  uint64_t collective_calls = 0;  // see note_collective_call
  int sharded_assignments = 0;    // whose right sides have been evaluated, and whose targets have not
  StandIns* stand_ins = nullptr;
  DryRun* dry_run = nullptr;
  detail::Frame assignment = {nullptr, nullptr};  // where the left side of an assignment is being evaluated
  int lazy_locks = 0;                             // see Note [Lazy values]
  uint64_t last_serial = 0;
};
[[gnu::tls_model("initial-exec")]] extern constinit thread_local ThreadState thread_state;

inline bool is_inside_an_op() { return thread_state.site.op != nullptr; }
inline Caller current_caller() { return {{}, thread_state.site.file, thread_state.site.line}; }

// Times something for the traces that are open on this thread, unless it ends in an exception.
class Span {
 public:
  Span() = default;
  Span(TraceEvent::Kind kind, const char* name, Caller caller, int64_t bytes = 0) { open(kind, name, caller, bytes); }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span() {
    if (entry_ != nullptr) finish();
  }
  void open(TraceEvent::Kind kind, const char* name, Caller caller, int64_t bytes = 0) {
    if (thread_state.trace != nullptr) start(kind, name, caller, bytes);
  }

  struct Entry;

 private:
  void start(TraceEvent::Kind kind, const char* name, Caller caller, int64_t bytes);
  void finish() noexcept;

  Entry* entry_ = nullptr;
};

// For calls that name themselves in errors but are not ops in a trace.
inline constexpr struct Untraced {
} untraced;

// The first line of every public op. An op called by another op takes no blame and leaves no trace.
class Scope {
 public:
  Scope(const char* op, Caller caller, Untraced)
      : outer_op_(std::exchange(thread_state.inner_op, op)), outermost_(thread_state.site.op == nullptr) {
    if (outermost_) thread_state.site = {op, caller.file, caller.line};
  }
  Scope(const char* op, Caller caller) : Scope(op, caller, untraced) {
    if (outermost_) span_.open(TraceEvent::Kind::op, op, caller);
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() {
    thread_state.inner_op = outer_op_;
    if (outermost_) thread_state.site = {};
  }

  bool is_outermost() const { return outermost_; }

 private:
  const char* outer_op_;
  bool outermost_;
  Span span_;
};

// Steps out of the running op, to run the user's own code or lazy work from another line.
class OutsideScope {
 public:
  OutsideScope() : site_(std::exchange(thread_state.site, {})) {}
  OutsideScope(const OutsideScope&) = delete;
  OutsideScope& operator=(const OutsideScope&) = delete;
  ~OutsideScope() { thread_state.site = site_; }

 private:
  kernels::Site site_;
};

// How values appear in messages.
std::string printable(const Shape& shape);
inline std::string printable(const Axes& axes) { return printable(static_cast<const Shape&>(axes)); }
inline std::string printable(Device device) { return device.name(); }
inline const char* printable(DType dtype) { return dtype_name(dtype); }
template <class T>
const T& printable(const T& value) {
  return value;
}

// Throws "op: message (file:line)".
template <class Exception = Error, class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void fail(
    fmt::format_string<decltype(printable(std::declval<const Args&>()))...> format, const Args&... args) {
  throw Exception(kernels::describe(thread_state.site, fmt::format(format, printable(args)...)));
}

}  // namespace inlay::core
