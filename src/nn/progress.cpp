// The progress line.
#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>

#include "inlay/training.h"
#include "tensor/dry_run.h"

namespace inlay::nn {

using namespace core;

namespace {

double seconds_now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::string as_clock(double seconds) {
  const auto whole = static_cast<int64_t>(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

// A line that wrapped could not be written over.
size_t terminal_width() {
  winsize size = {};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(int64_t steps, Caller caller) : steps_(steps), is_live_(isatty(STDOUT_FILENO) != 0) {
  const Scope scope("Progress", caller, untraced);
  if (steps < 1) fail("needs at least one step, not {}", steps);
}

Progress::~Progress() {
  if (is_line_open_) std::putchar('\n');
}

void Progress::show(int64_t steps_done, std::string_view note) {
  if (is_dry_run()) return;
  const int64_t done = std::clamp<int64_t>(steps_done, 0, steps_);
  const double now = seconds_now();
  const auto parts_of = [&](int64_t count, int whole) {
    return static_cast<int>(static_cast<__int128_t>(count) * whole / steps_);
  };
  if (first_done_ < 0) {
    first_done_ = done;
    started_ = now;
  }
  constexpr double pause = 0.1;
  const bool is_due =
      is_live_ ? now - last_shown_ >= pause || done == steps_ : parts_of(done, 10) > parts_of(shown_, 10);
  if (!is_due) return;
  shown_ = done;
  last_shown_ = now;

  constexpr int bar = 30;
  std::string line =
      fmt::format("[{:{}}] {:3}%  {}", std::string(parts_of(done, bar), '#'), bar, parts_of(done, 100), note);
  if (done > first_done_ && done < steps_)
    line += fmt::format("  {} left", as_clock((now - started_) / static_cast<double>(done - first_done_) *
                                              static_cast<double>(steps_ - done)));
  is_line_open_ = is_live_ && done < steps_;
  if (is_live_) line = fmt::format("\r{:.{}}\033[K", line, terminal_width() - 1);
  std::fputs(line.append(is_line_open_ ? "" : "\n").c_str(), stdout);
  std::fflush(stdout);
}

void Progress::show(int64_t steps_done, double loss) { show(steps_done, fmt::format("loss {:.4g}", loss)); }

}  // namespace inlay::nn
