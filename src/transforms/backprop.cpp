// Gradients of proxies. Each level turns the request into one about what lies under it, until the engine can run it.
#include <algorithm>
#include <cmath>

#include "autograd/engine.h"
#include "inlay/creation.h"
#include "inlay/movement.h"
#include "transforms/rules.h"
#include "transforms/variables.h"

namespace inlay::core {
namespace {

Tensors one_pass(const Backprop& job, const Tensors& gradients, GradOptions options) {
  options.allow_unused = true;
  options.materialize_grads = false;
  Pass pass(options);
  if (job.is_probe) pass.make_probe();
  for (size_t i = 0; i < job.outputs.size(); ++i) {
    if (job.outputs[i].requires_grad()) pass.start_from(job.outputs[i], gradients[i]);
  }
  return pass.run_to(job.inputs);
}

// The engine runs once, on gradients that are proxies. If a rule or a hook cannot take those, it runs for each.
Tensors stacked_passes(const Backprop& job) {
  const GradOptions options = {.create_graph = job.options.create_graph, .retain_graph = true};
  const int64_t count = job.gradients[0].size(0);
  const auto one_by_one = [&] {
    return in_a_loop(count, [&](int64_t pass) {
      Tensors gradients;
      for (const Tensor& gradient : job.gradients) gradients.push_back(sample_of(gradient, pass));
      return one_pass(job, gradients, options);
    });
  };
  try {
    const OpenLevel open(Level::Kind::vmap, count);
    Level& level = *open;
    level.is_of_backward_pass = true;
    Tensors gradients;
    for (const Tensor& gradient : job.gradients) gradients.push_back(batched(level, gradient, Memory::shared));
    gradients = one_pass(job, gradients, options);
    for (Tensor& gradient : gradients) {
      if (gradient.defined()) gradient = with_batch_axis(level, gradient);
    }
    return gradients;
  } catch (const NeedsElements&) {
    return one_by_one();
  } catch (const NeedsSeparatePasses&) {
    return one_by_one();
  }
}

// A gradient that is masked out stays 0 nearby, so its tangent is not live. None if no gradient has a zero.
Tensors live_masks_of(const Tensors& gradients, const Backprop& of_values, const Tensors& root_tangents) {
  const auto has_a_zero = [](const Tensor& t) {
    return t.defined() && !is_plainly_nonzero(t) && is_set_anywhere(t == 0);
  };
  if (std::ranges::none_of(gradients, has_a_zero)) return Tensors(gradients.size());
  const NoGrad no_grad;
  const Unjudged unjudged;
  Backprop probe = of_values;
  probe.options = {.retain_graph = true};
  probe.is_probe = true;
  for (size_t i = 0; i < probe.gradients.size(); ++i) {
    Tensor& root = probe.gradients[i];
    root = marked(root, root_tangents[i].defined() ? Tensor() : root != 0, NAN);
  }
  Tensors masks = backpropagate(probe);
  for (Tensor& mask : masks) {
    if (mask.defined()) mask = mask != 0;
  }
  return masks;
}

// The derivative of <gradient, output> by an input has as its tangent the derivative of that product's tangent.
Tensors under_jvp(Level& level, const Backprop& job) {
  Backprop of_values = {values_of(level, job.outputs),
                        values_of(level, job.gradients),
                        values_of(level, job.inputs),
                        job.options,
                        job.is_stacked,
                        job.is_probe};
  if (job.is_probe) return backpropagate(of_values);
  Backprop of_tangents = {{}, {}, of_values.inputs, job.options, job.is_stacked};
  const auto add = [&](const Tensor& output, const Tensor& gradient) {
    if (!output.defined() || !gradient.defined()) return;
    of_tangents.outputs.push_back(output);
    of_tangents.gradients.push_back(gradient);
  };
  for (size_t i = 0; i < job.outputs.size(); ++i) {
    add(tangent_of(level, job.outputs[i]), of_values.gradients[i]);
    add(of_values.outputs[i], tangent_of(level, job.gradients[i]));
  }
  if (of_tangents.outputs.empty()) return backpropagate(of_values);
  of_values.options.retain_graph = true;
  Tensors gradients = backpropagate(of_values);
  const Tensors live = live_masks_of(gradients, of_values, tangents_of(level, job.gradients));
  const Tensors tangents = backpropagate(of_tangents);
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i].defined()) gradients[i] = dual(level, gradients[i], {tangents[i], live[i]}, Memory::shared);
  }
  return gradients;
}

// Every input is batched. No sample reaches another, so the gradient of the batch holds that of each sample.
Tensors all_samples_at_once(Level& level, const Backprop& job) {
  const auto in_order = [&](const Tensor& t) { return job.is_stacked ? t.transpose(0, 1) : t; };
  Backprop whole = {{}, {}, values_of(level, job.inputs), job.options, job.is_stacked, job.is_probe};
  for (size_t i = 0; i < job.outputs.size(); ++i) {
    if (!is_of(level, job.outputs[i])) continue;
    whole.outputs.push_back(value_of(level, job.outputs[i]));
    whole.gradients.push_back(in_order(with_batch_axis(level, job.gradients[i])));
  }
  Tensors gradients = backpropagate(whole);
  for (Tensor& gradient : gradients) {
    if (gradient.defined()) gradient = batched(level, in_order(gradient), Memory::shared);
  }
  return gradients;
}

// Only the gradients are batched, so each sample is one more pass through the same graph.
Tensors samples_as_passes(Level& level, const Backprop& job) {
  Backprop passes = {job.outputs, {}, values_of(level, job.inputs), job.options, true, job.is_probe};
  for (const Tensor& gradient : job.gradients) {
    const Tensor stack = with_batch_axis(level, gradient);
    passes.gradients.push_back(job.is_stacked ? stack.flatten(0, 1) : stack);
  }
  Tensors gradients = backpropagate(passes);
  for (Tensor& gradient : gradients) {
    if (!gradient.defined()) continue;
    if (job.is_stacked) gradient = gradient.unflatten(0, {level.size, job.gradients[0].size(0)});
    gradient = batched(level, gradient, Memory::shared);
  }
  return gradients;
}

// The samples share an input, whose gradient the graph would sum. So each has a pass in which the others get zeros.
Tensors one_sample_at_a_time(Level& level, const Backprop& job) {
  const int batch_axis = job.is_stacked ? 1 : 0;
  Backprop pass = {values_of(level, job.outputs),
                   job.gradients,
                   values_of(level, job.inputs),
                   job.options,
                   job.is_stacked,
                   job.is_probe};
  pass.options.retain_graph = true;
  Tensors gradients = in_a_loop(level.size, [&](int64_t sample) {
    for (size_t i = 0; i < job.outputs.size(); ++i) {
      const Tensor all = with_batch_axis(level, job.gradients[i]);
      if (is_of(level, job.outputs[i])) {
        const Tensor is_its_own = arange(level.size, {.device = all.device()}) == sample;
        const Shape along_batch = joined({level.size}, repeated(1, impl(all).rank() - 1));
        pass.gradients[i] = all.where(is_its_own.reshape(along_batch), 0).transpose(0, batch_axis);
      } else {
        pass.gradients[i] = sample_of(all, sample);
      }
    }
    Tensors found = backpropagate(pass);
    for (size_t i = 0; i < found.size(); ++i) {
      if (found[i].defined() && is_of(level, job.inputs[i]))
        found[i] = sample_of(found[i].transpose(0, batch_axis), sample).clone();
    }
    return found;
  });
  for (Tensor& gradient : gradients) {
    if (gradient.defined()) gradient = batched(level, gradient);
  }
  return gradients;
}

}  // namespace

Tensors backpropagate(const Backprop& job) {
  Tensors all = job.outputs;
  all.insert(all.end(), job.gradients.begin(), job.gradients.end());
  all.insert(all.end(), job.inputs.begin(), job.inputs.end());
  Level* level = innermost_level(all);
  const detail::ModeGuard grad_mode(detail::Mode::grad, true);  // a view of a proxy's part must have its history
  if (level == nullptr) {
    const AtLevel plain(nullptr);
    return job.is_stacked && !job.outputs.empty() ? stacked_passes(job) : one_pass(job, job.gradients, job.options);
  }
  const Under under(*level);
  if (!level->is_vmap()) return under_jvp(*level, job);
  const auto is_batched = [&](const Tensor& t) { return is_of(*level, t); };
  if (std::ranges::all_of(job.inputs, is_batched)) return all_samples_at_once(*level, job);
  const bool is_one_graph =
      std::ranges::none_of(job.outputs, is_batched) && std::ranges::none_of(job.inputs, is_batched);
  return is_one_graph ? samples_as_passes(*level, job) : one_sample_at_a_time(*level, job);
}

}  // namespace inlay::core
