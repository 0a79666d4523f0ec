// What a training loop needs beside a model and an optimizer.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "inlay/generator.h"
#include "inlay/module.h"
#include "inlay/optim.h"

#pragma GCC visibility push(default)
namespace inlay::nn {

using inlay::Optimizer;

// ---- Learning rates ----

/// The factor on the learning rate, after so many steps.
using Curve = std::function<double(int64_t step)>;

/// Each rises evenly to 1 over the steps of warm-up, falls to `last` at `steps`, and stays there.
Curve linear_decay(int64_t steps, int64_t warm_up = 0, double last = 0, Caller = {});
Curve cosine_decay(int64_t steps, int64_t warm_up = 0, double last = 0, Caller = {});
/// Multiplies by `gamma` after each period. With a period of 1 it is exponential.
Curve step_decay(int64_t period, double gamma = 0.1, Caller = {});

/// Sets the rate of each group of an optimizer to the curve times what that rate was at first. A group that is added
/// later joins the curve where it stands.
class Schedule {
 public:
  /// It sets those of the first step.
  Schedule(Optimizer& optimizer, Curve curve, Caller = {});
  /// Call it after each step of the optimizer.
  void step(Optimizer& optimizer, Caller = {});
  int64_t steps() const;

 private:
  friend class RunEntries;
  double factor_at(int64_t steps) const;
  void require_groups(const Optimizer& optimizer) const;
  void apply(Optimizer& optimizer, int64_t steps);

  Curve curve_;
  std::vector<double> first_rates_;
  int64_t steps_ = 0;
};

// ---- Gradients ----

/// Scales the gradients so that their norm, as one vector, is at most `max_norm`. Gives the norm that they had, with
/// no wait for a GPU.
Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, double p = 2, Caller = {});
void clip_grad_value_(const std::vector<Tensor>& parameters, double limit, Caller = {});

/// f(inputs), which keeps nothing for the backward pass but the inputs and the result, and runs again there. Gradients
/// also reach what `f` captures, such as a module's parameters; all that must live until then, and be unchanged, or the
/// backward pass throws. It draws the same random numbers again, and batch_norm does not move its statistics twice.
Tensor recompute(const std::function<Tensor(const std::vector<Tensor>&)>& f, const std::vector<Tensor>& inputs,
                 Caller = {});
Tensor recompute(const std::function<Tensor(const Tensor&)>& f, const Tensor& input, Caller = {});
/// The same for a function with several results.
std::vector<Tensor> recompute(const std::function<std::vector<Tensor>(const std::vector<Tensor>&)>& f,
                              const std::vector<Tensor>& inputs, Caller = {});

// ---- Data ----

struct BatchOptions {
  uint64_t seed = 0;
  bool shuffle = true;
  bool drop_last = false;  ///< whether to leave out a short batch at the end of each epoch
};

/// The numbers of a data set's items, a batch at a time: data[batches.next()]. Each epoch has all, in a new order.
class Batches {
 public:
  Batches(int64_t items, int64_t batch_size, const BatchOptions& options = {}, Caller = {});
  /// An int64 vector on the CPU.
  Tensor next(Caller = {});
  int64_t per_epoch() const;
  /// That of the next batch, from 0.
  int64_t epoch() const;

 private:
  friend class RunEntries;

  int64_t items_;
  int64_t batch_size_;
  BatchOptions options_;
  int64_t taken_ = 0;
  Tensor order_;  // of the epoch under way; undefined until it is needed
};

/// A bar on standard output, with the time left. A terminal gets one line that fills up, and a log gets ten.
class Progress {
 public:
  explicit Progress(int64_t steps, Caller = {});
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(int64_t steps_done, std::string_view note = {});
  void show(int64_t steps_done, double loss);

 private:
  int64_t steps_;
  bool is_live_;
  bool is_line_open_ = false;
  int64_t first_done_ = -1;  // a resumed run does not start from 0
  int64_t shown_ = 0;
  double started_ = 0;
  double last_shown_ = 0;
};

// ---- Stopping and resuming ----

/// All that a training run changes. The state of the generator that this thread draws from is always part of it.
struct Run {
  Module& model;
  Optimizer& optimizer;
  Schedule* schedule = nullptr;
  Batches* batches = nullptr;
  std::vector<Generator*> generators = {};
};

/// Writes one safetensors file, without the gradients, so call it between steps. Until that is whole and on the disk,
/// the path holds the old one.
void save_run(const std::string& path, const Run& run, int64_t step, Caller = {});
/// Restores a run that is made as the saved one was, clears its gradients, and gives its step. A file that does not
/// fit, or is not whole, changes nothing. Members that are on "meta" get their elements on the CPU.
int64_t load_run(const std::string& path, const Run& run, Caller = {});

}  // namespace inlay::nn
#pragma GCC visibility pop
