#include "ops/fused/under_mask.h"

#include <algorithm>

#include "ops/fused/steps.h"
#include "ops/masked/packed.h"

namespace inlay::core {
namespace {

using Value = Formula::Value;

// The result of elementwise ops on reads under one mask.
class MaskedResult final : public Deferred, Unfinished {
 public:
  static Ref<MaskedResult> put_off(Impl& values, Impl& mask) {
    const std::array inputs = {Input(values), Input(mask)};
    Draft draft(values.shape(), values.device(), inputs);
    const Value value = draft.value_of(values);
    const Value where = draft.value_of(mask);
    auto self = make_ref<MaskedResult>(std::move(draft.formula()), value, where, values);
    const std::lock_guard lock(self->mutex_);
    if (self->formula_.start_watching(*self)) {
      self->enlist();
    } else {
      self->complete();
    }
    return self;
  }

  // Counting a mask on a GPU waits, and may be handed another op's fault, which a destructor could not throw.
  MaskedResult(Formula formula, Value value, Value mask, const Array& like)
      : Unfinished(static_cast<Counted&>(*this)),
        formula_(std::move(formula),
                 is_cpu(like.device()) ? WatchedFormula::WhenAlone::finish : WatchedFormula::WhenAlone::wait),
        value_(value),
        mask_(mask),
        shape_(like.shape()),
        dtype_(like.dtype),
        device_(like.device()) {}

  void finish() override {
    const std::lock_guard lock(mutex_);
    if (!result_.defined()) complete();
  }

  Impl& resolve() override {
    finish();
    return impl(result_);
  }

  std::optional<Forecast> forecast() override {
    const std::lock_guard lock(mutex_);
    if (result_.defined()) return std::nullopt;
    return Forecast{.dtype = dtype_, .device = device_, .rank = 1, .shape = {}, .source_node = {}, .op = site_.op};
  }

  std::optional<DenseRead> take_dense() override {
    const std::lock_guard lock(mutex_);
    if (result_.defined() || std::exchange(was_taken_, true)) return std::nullopt;
    return dense();
  }

 private:
  Tensor pending_copy(Value value) const {
    Formula copy;
    const Value there = copy.include(*formula_, value);
    return wrap(Pending::put_off(std::move(copy), there, shape_, device_));
  }
  DenseRead dense() const { return {pending_copy(value_), pending_copy(mask_)}; }

  // With the mutex held.
  void complete() {
    const OutsideScope outside;
    const Scope scope(site_.op, {{}, site_.file, site_.line}, untraced);
    const Unrecorded unrecorded;
    const DenseRead read = dense();
    const Packed packed(read.mask, shape_, {0, rank_of(shape_)}, device_);
    result_ = select_all(read.values, packed);
    formula_.let_go();
    delist();
  }

  std::mutex mutex_;
  WatchedFormula formula_;
  Value value_;
  Value mask_;
  Shape shape_;
  DType dtype_;
  Device device_;
  kernels::Site site_ = thread_state.site;
  bool was_taken_ = false;
  Tensor result_;
};

// A number or a 0-d tensor is the same for every element, whether or not the mask is set there.
bool is_uniform(const Tensor& operand) {
  if (!operand.defined()) return true;
  Impl& t = impl(operand);
  return t.rank() == 0 && !is_storage_only(t.dtype) && (!thread_state.grad || edge(t) == nullptr);
}

}  // namespace

DenseRead dense_read_of(Impl& values, Impl& mask) {
  return {put_off_cast(values, values.dtype), put_off_cast(mask, bool_)};
}

std::optional<DenseRead> take_dense(const Tensor& t) {
  if (!is_deferred(t) || Handle::referent(t)->is_shared() || !thread_may_fuse()) return std::nullopt;
  return static_cast<Deferred*>(Handle::referent(t))->take_dense();
}

Tensor put_off_read(const Tensor& values, const Tensor& mask) {
  return Handle::wrap(MaskedResult::put_off(impl(values), impl(mask)));
}

DenseOperands::DenseOperands(std::initializer_list<const Tensor*> tensors) {
  const auto may_serve = [](const Tensor* t) { return is_deferred(*t) || is_uniform(*t); };
  if (!std::ranges::all_of(tensors, may_serve)) return;
  Tensor mask;
  for (size_t k = 0; k < tensors.size(); ++k) {
    const Tensor& operand = *tensors.begin()[k];
    if (!is_deferred(operand)) continue;
    std::optional<DenseRead> dense = take_dense(operand);
    if (!dense || (mask.defined() && !Pending::are_the_same(impl(mask), impl(dense->mask)))) return;
    mask = std::move(dense->mask);
    dense_[k] = std::move(dense->values);
  }
  mask_ = std::move(mask);
}

}  // namespace inlay::core
