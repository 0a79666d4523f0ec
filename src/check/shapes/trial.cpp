#include "check/shapes/trial.h"

#include <ctime>
#include <string_view>
#include <unordered_map>

#include "autograd/views.h"
#include "tensor/backends.h"
#include "tensor/dry_run.h"

namespace inlay::shapes {

using namespace core;

namespace {

// A mask that has been counted, until something writes to it.
class KnownMask final : public Counted, Reader {
 public:
  KnownMask(const Array& mask, const Shape& shape) : Reader(static_cast<Counted&>(*this)), mask_(mask), shape_(shape) {
    watch_anywhere(*mask.storage, mask.bytes());
  }
  ~KnownMask() override { unwatch(); }

  bool is(const Array& mask, const Shape& shape) const {
    return !has_changed_ && mask_.is_same_as(mask) && shape_ == shape;
  }

  std::optional<int64_t> count;

 private:
  void evict(Copies& /*copies*/) override { has_changed_ = true; }

  Array mask_;
  Shape shape_;
  bool has_changed_ = false;
};

class Rehearsal final : public DryRun {
 public:
  Rehearsal(Trial& trial, const std::function<int64_t(size_t)>& fresh_size) : trial_(trial), fresh_size_(fresh_size) {}

  Impl& stand_in(Impl& t) override {
    ++trial_.steps;
    const char* op = thread_state.site.op;
    if (op == nullptr || std::string_view(op) == "size") trial_.reads_sizes = true;
    if (is_meta(t.device())) return t;
    auto found = stand_ins_.find(&t);
    if (found == stand_ins_.end()) found = stand_ins_.emplace(&t, StandIn{&t, like(t)}).first;
    return *found->second.on_meta;
  }

  int64_t fresh_size() override { return fresh_size_(trial_.fresh_sizes++); }

  size_t identify(const Array& mask, const Shape& shape) override {
    for (size_t i = masks_.size(); i-- > 0;) {
      if (masks_[i]->is(mask, shape)) return i;
    }
    masks_.push_back(make_ref<KnownMask>(mask, shape));
    return masks_.size() - 1;
  }

  int64_t count_of(size_t mask) override {
    std::optional<int64_t>& count = masks_.at(mask)->count;
    if (!count) count = fresh_size();
    return *count;
  }

  void note_need_of_values() override { needs_values = true; }

  bool needs_values = false;

 private:
  struct StandIn {
    Ref<Impl> real;  // so that no other tensor gets its address
    Ref<Impl> on_meta;
  };

  static Ref<Impl> like(Impl& real) {
    const InDryRun paused(nullptr);
    const EnableGrad recorded;
    Tensor made = wrap({Storage::reserve("meta", real.storage->bytes()), real.layout, real.dtype});
    if (const Node* node = edge(real)) {
      made.requires_grad_();
      if (node->kind != Node::Kind::leaf) made = made.clone();
    }
    return &impl(made);
  }

  Trial& trial_;
  const std::function<int64_t(size_t)>& fresh_size_;
  std::unordered_map<const Impl*, StandIn> stand_ins_;
  std::vector<Ref<KnownMask>> masks_;
};

double thread_seconds() {
  timespec now = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

std::vector<Form> forms_of_results(const detail::TensorsFunction& f, const detail::Tensors& arguments) {
  detail::Tensors results;
  {
    const OutsideScope users_code;
    results = f(arguments);
  }
  std::vector<Form> forms;
  for (const Tensor& result : results) {
    if (!result.defined()) fail("result {} of the function is undefined", forms.size());
    forms.push_back({result.shape(), result.dtype()});
  }
  return forms;
}

}  // namespace

Trial run_trial(const detail::TensorsFunction& f, const std::vector<Form>& inputs,
                const std::function<int64_t(size_t)>& fresh_size) {
  Trial trial;
  detail::Tensors arguments;
  try {
    for (const Form& input : inputs) arguments.push_back(allocate(input.shape, input.dtype, "meta"));
  } catch (const Error&) {
    trial.error = std::current_exception();
    return trial;
  }

  Rehearsal rehearsal(trial, fresh_size);
  const double start = thread_seconds();
  TraceLog* const trace = std::exchange(thread_state.trace, nullptr);
  try {
    const InDryRun dry(&rehearsal);
    trial.results = forms_of_results(f, arguments);
  } catch (const std::exception& error) {
    trial.error = std::current_exception();
    trial.message = error.what();
  } catch (...) {
    trial.error = std::current_exception();
  }
  thread_state.trace = trace;
  trial.seconds = thread_seconds() - start;
  trial.end = trial.error ? Trial::End::fails : Trial::End::works;
  if (rehearsal.needs_values) trial.end = Trial::End::needs_values;
  return trial;
}

}  // namespace inlay::shapes
