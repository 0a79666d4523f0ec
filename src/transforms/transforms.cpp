// jvp, vmap and grad(f): what each gives its function, and makes of the results.
#include "inlay/transforms.h"

#include "autograd/node.h"
#include "inlay/creation.h"
#include "transforms/liveness.h"
#include "transforms/variables.h"

namespace inlay {

using namespace core;

namespace {

// The results are checked while their level is still open, since a read among them may not have happened yet.
Tensors results_of(const TensorsFunction& f, const Tensors& arguments) {
  Tensors results = [&] {
    const OutsideScope outside;
    return f(arguments);
  }();
  for (Tensor& result : results) {
    if (!result.defined()) fail("the function gave an undefined tensor");
    result = handle_of(impl(result));
  }
  innermost_level(results);
  return results;
}

Tensor checked_tangent(const Tensor& x, const Tensor& dx, size_t place) {
  if (!is_differentiable(x.dtype()))
    fail("input {} is {}, and only floating and complex tensors have tangents; capture it, or give it an undefined one",
         place, x.dtype());
  if (dx.shape() != x.shape())
    fail("input {} has shape {}, but its tangent has shape {}", place, x.shape(), dx.shape());
  require_device(dx, x.device());
  require_storable(dx, x.dtype());
  return dx.to(x.dtype()).to(x.device());
}

// An argument of jvp shares the elements of the caller's x and dx, which the function may write by those names. It then
// takes copies first. See Note [Write barrier].
class SharedArgument final : public Counted, Reader {
 public:
  SharedArgument(const Tensor& argument, const Tensor& shared)
      : Reader(static_cast<Counted&>(*this)), argument_(impl(argument).storage), shared_(impl(shared).storage) {
    const Locked locked(shared_->lock());
    join(*shared_, impl(shared).bytes());
  }
  ~SharedArgument() override { unwatch(); }

 private:
  void evict(Copies& /*copies*/) override {
    Proxy& proxy = *argument_->proxy();
    if (&thread_state != thread_) return;  // another thread is writing elsewhere in the storage
    const OutsideScope outside;
    const Under under(*proxy.level);
    make_own(proxy);
  }

  Ref<Storage> argument_;
  Ref<Storage> shared_;
  const ThreadState* thread_ = &thread_state;
};

// The same elements, which a write leaves as they are.
Tensor protected_from_writes(const Tensor& t) {
  Level* level = innermost_level({t});
  if (level == nullptr) return t.clone();
  if (level->is_vmap()) return batched(*level, value_of(*level, t), Memory::shared);
  return dual(*level, value_of(*level, t), live_tangent_of(*level, t), Memory::shared);
}

// Whether the result depends on something that has a history and is older than `start`.
bool reaches_older_graph(const Tensor& result, uint64_t start) {
  bool found = false;
  walk_graph({result}, [&](const Node& node) {
    found |= node.sequence < start;
    return !found;
  });
  return found;
}

}  // namespace

ValueAndTangent<Tensors> detail::jvp(const TensorsFunction& f, const Tensors& inputs, const Tensors& tangents,
                                     Caller caller) {
  const Scope scope("jvp", caller, untraced);
  if (inputs.size() != tangents.size()) fail("got {} tangents for {} inputs", tangents.size(), inputs.size());
  innermost_level(inputs);
  innermost_level(tangents);
  const Override carries_tangents(thread_state.is_unrecorded, false);  // in a function that a solver is probing
  const OpenLevel open(Level::Kind::jvp);
  Level& level = *open;
  Tensors arguments;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor x = handle_of(impl(inputs[i]));
    const Under under(level);
    const Tangent tangent = tangents[i].defined() ? given_tangent(checked_tangent(x, tangents[i], i)) : Tangent();
    arguments.push_back(tangent.defined() ? dual(level, x, tangent, Memory::shared) : x.clone());
  }
  std::vector<Ref<SharedArgument>> watches;
  for (const Tensor& argument : arguments) {
    const Proxy* proxy = is_of(level, argument) ? proxy_of(argument) : nullptr;
    if (proxy == nullptr) continue;
    watches.push_back(make_ref<SharedArgument>(argument, proxy->value));
    watches.push_back(make_ref<SharedArgument>(argument, proxy->tangent));
  }
  const Tensors results = results_of(f, arguments);

  ValueAndTangent<Tensors> out = {values_of(level, results), tangents_of(level, results)};
  for (size_t i = 0; i < results.size(); ++i) {
    if (!out.tangent[i].defined()) {
      out.tangent[i] = zeros_like(out.value[i]);
    } else if (!proxy_of(results[i])->is_own) {
      out.value[i] = out.value[i].clone();
      out.tangent[i] = out.tangent[i].clone();
    }
  }
  return out;
}

Tensors detail::vmap(const TensorsFunction& f, const Tensors& inputs, const VmapOptions& options, Caller caller) {
  const Scope scope("vmap", caller, untraced);
  if (inputs.empty()) fail("the function needs at least one argument to map over");
  innermost_level(inputs);
  Tensors batches;
  for (const Tensor& input : inputs) {
    if (input.dim() == 0)
      fail("argument {} has no axis to map over; capture a tensor that all samples share", batches.size());
    const int axis = wrap_axis(options.in_axis, impl(input).rank());
    batches.push_back(axis == 0 ? handle_of(impl(input)) : input.movedim(axis, 0));
    if (batches.back().size(0) != batches[0].size(0))
      fail("argument 0 has {} samples, but argument {} has {}; capture a tensor that all samples share",
           batches[0].size(0), batches.size() - 1, batches.back().size(0));
  }
  const OpenLevel open(Level::Kind::vmap, batches[0].size(0));
  Level& level = *open;
  Tensors arguments;
  for (const Tensor& batch : batches) arguments.push_back(batched(level, batch, Memory::shared));
  // The function may rebind an argument, as requires_grad_ does.
  std::vector<Ref<Storage>> storages;
  for (const Tensor& argument : arguments) storages.push_back(impl(argument).storage);
  Tensors results = results_of(f, arguments);

  const Under under(level);
  for (Tensor& result : results) {
    result = is_of(level, result) ? value_of(level, result) : with_batch_axis(level, result).clone();
    if (const int axis = wrap_axis(options.out_axis, impl(result).rank()); axis != 0) result = result.movedim(0, axis);
  }
  // As in a loop, a write to an argument reaches the caller's tensor; but only once nothing has failed.
  for (size_t i = 0; i < batches.size(); ++i) {
    const Proxy& proxy = *storages[i]->proxy();
    if (proxy.is_written) batches[i].copy_(proxy.value);
  }
  return results;
}

Tensor detail::gradient_at(const std::function<Tensor(Tensor)>& f, const Tensor& x, Caller caller) {
  const Scope scope("grad", caller, untraced);
  if (!is_differentiable(x.dtype()))
    fail<DTypeError>(
        "only floating and complex tensors have gradients, not {}; the function's first argument must be one",
        x.dtype());
  const bool may_record = is_grad_enabled();
  const EnableGrad recorded;
  const uint64_t start = next_sequence();
  const Tensor input = variable(batched_everywhere(x), may_record ? Past::kept : Past::dropped);
  const auto of_list = [&](const Tensors& given) { return as_list(call_differentiated(f, given[0])); };
  const Tensor y = results_of(of_list, {protected_from_writes(input)})[0];
  if (y.numel() != 1) fail("the function must give one element, not shape {}; sum it, or use jacobian", y.shape());
  if (!is_floating_point(y.dtype()))
    fail<DTypeError>("the function must give a real floating number, not {}", y.dtype());

  // A graph that the function captured is left for others to use.
  const bool is_part_of_graph = reaches_older_graph(y, start);
  const GradOptions options = {.create_graph = may_record && is_part_of_graph, .retain_graph = is_part_of_graph};
  const Tensor gradient = backpropagate({{y}, {ones_like(y)}, {input}, options})[0];
  return gradient.defined() ? gradient : zeros_like(x);
}

}  // namespace inlay
