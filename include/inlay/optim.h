// Optimizers, with PyTorch's formulas and defaults. Each takes leaves, and skips one that has no gradient. When a
// module gives its parameters another dtype or device, their moments follow at the next step.
#pragma once

#include <cstdint>
#include <vector>

#include "inlay/tensor.h"

#pragma GCC visibility push(default)
namespace inlay {

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

struct AdamWOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 1e-2;
};

namespace detail {

struct OptimizedParameter {
  Tensor value, first_moment = {}, second_moment = {};
  int64_t steps = 0;
  size_t group = 0;
};

struct OptimizerAccess;

}  // namespace detail

/// What SGD and AdamW share. Not copyable, since copies would share their moments.
class Optimizer {
 public:
  Optimizer(Optimizer&&) = default;
  Optimizer& operator=(Optimizer&&) = default;
  virtual ~Optimizer() = default;

  /// Makes every parameter's gradient undefined again.
  void zero_grad(Caller = {}) const;
  /// The constructor's parameters are group 0.
  size_t group_count() const { return groups_; }
  /// The learning rate in a group's options.
  virtual double& lr(size_t group = 0, Caller = {}) = 0;

 protected:
  Optimizer(const char* name, const std::vector<Tensor>& parameters, Caller caller);
  void add_parameters(const std::vector<Tensor>& parameters);

  std::vector<detail::OptimizedParameter> parameters_;

 private:
  friend detail::OptimizerAccess;

  size_t groups_ = 0;
  bool is_of_dry_run_;
  // What a schedule has set for the next step. Groups that were added since then have not been scaled yet.
  size_t scheduled_groups_ = 0;
  double scheduled_factor_ = 1;
};

/// Stochastic gradient descent, with optional momentum.
class SGD : public Optimizer {
 public:
  explicit SGD(const std::vector<Tensor>& parameters, const SGDOptions& options = {}, Caller = {});
  /// More parameters, with options of their own.
  void add_group(const std::vector<Tensor>& parameters, const SGDOptions& options, Caller = {});
  /// Moves each parameter against its gradient.
  void step(Caller = {});
  /// They may be changed between steps, as a schedule does to `lr`.
  SGDOptions& options(size_t group = 0, Caller = {});
  double& lr(size_t group = 0, Caller caller = {}) override { return options(group, caller).lr; }

 private:
  SGDOptions options_;  // apart, so that a reference to them survives add_group
  std::vector<SGDOptions> later_options_;
};

/// Adam with decoupled weight decay. The moments of a half-precision parameter are float32.
class AdamW : public Optimizer {
 public:
  explicit AdamW(const std::vector<Tensor>& parameters, const AdamWOptions& options = {}, Caller = {});
  /// More parameters, with options of their own.
  void add_group(const std::vector<Tensor>& parameters, const AdamWOptions& options, Caller = {});
  /// Updates each parameter and its moments in one pass.
  void step(Caller = {});
  /// They may be changed between steps, as a schedule does to `lr`.
  AdamWOptions& options(size_t group = 0, Caller = {});
  double& lr(size_t group = 0, Caller caller = {}) override { return options(group, caller).lr; }

 private:
  AdamWOptions options_;
  std::vector<AdamWOptions> later_options_;
};

}  // namespace inlay
#pragma GCC visibility pop
