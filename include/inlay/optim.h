// Optimizers, with PyTorch's formulas and defaults. Each takes leaves, and skips one that has no gradient. When a
// module gives its parameters another dtype or device, their moments follow at the next step.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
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

struct AdamOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 0;
};

struct AdamWOptions {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;
  double weight_decay = 1e-2;
};

struct LBFGSOptions {
  double lr = 1;                   ///< the first length that is tried along each direction
  int64_t max_iter = 20;           ///< iterations in one step
  int64_t max_eval = 0;            ///< a step ends once it has called the closure so often; 0 for 1.25 times max_iter
  double tolerance_grad = 1e-7;    ///< it also ends when no element of the gradient is above this,
  double tolerance_change = 1e-9;  ///< or when the loss, or every parameter, changes by no more than this
  int64_t history_size = 100;      ///< each entry takes twice the memory of the parameters
  std::string line_search_fn = "strong_wolfe";  ///< or "none", which always takes the first length
};

namespace detail {

struct OptimizedParameter {
  Tensor value, first_moment = {}, second_moment = {};
  int64_t steps = 0;
  size_t group = 0;
};

// How the parameters and their gradient changed in one iteration, each as one real vector.
struct Secant {
  Tensor move, gradient_change;
};

struct OptimizerAccess;

}  // namespace detail

/// What the optimizers share. Not copyable, since copies would share their moments.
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

/// Adam, whose weight decay joins the gradient. The moments of a half-precision parameter are float32.
class Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<Tensor>& parameters, const AdamOptions& options = {}, Caller = {});
  /// More parameters, with options of their own.
  void add_group(const std::vector<Tensor>& parameters, const AdamOptions& options, Caller = {});
  /// Updates each parameter and its moments in one pass.
  void step(Caller = {});
  /// They may be changed between steps, as a schedule does to `lr`.
  AdamOptions& options(size_t group = 0, Caller = {});
  double& lr(size_t group = 0, Caller caller = {}) override { return options(group, caller).lr; }

 private:
  AdamOptions options_;
  std::vector<AdamOptions> later_options_;
};

/// Adam with decoupled weight decay.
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

/// A quasi-Newton method, for a smooth loss that is the same at every call. All its parameters are one group.
class LBFGS : public Optimizer {
 public:
  explicit LBFGS(const std::vector<Tensor>& parameters, const LBFGSOptions& options = {}, Caller = {});
  /// Takes up to max_iter iterations, and gives the loss from before them. The closure computes the loss, calls
  /// backward() and returns the loss; gradients are cleared before each call. If it throws, the parameters are left at
  /// the last point that was accepted.
  Tensor step(const std::function<Tensor()>& closure, Caller = {});
  /// They may be changed between steps.
  LBFGSOptions& options(size_t group = 0, Caller = {});
  double& lr(size_t group = 0, Caller caller = {}) override { return options(group, caller).lr; }

 private:
  friend detail::OptimizerAccess;

  LBFGSOptions options_;
  std::vector<detail::Secant> history_;  // the oldest first
};

}  // namespace inlay
#pragma GCC visibility pop
