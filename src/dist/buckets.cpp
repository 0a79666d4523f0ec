#include "dist/buckets.h"

#include "autograd/record.h"
#include "inlay/index.h"
#include "tensor/dtypes.h"

namespace inlay::dist {

using namespace core;

namespace {

Buckets* summing_early = nullptr;

}  // namespace

Buckets::Buckets(ProcessGroup& process_group, std::vector<Tensor> parameters, int64_t bucket_bytes)
    : process_group_(&process_group), parameters_(std::move(parameters)), slots_(parameters_.size()) {
  for (int64_t index = std::ssize(parameters_) - 1; index >= 0; --index) {
    const Tensor& parameter = parameters_[index];
    if (!parameter.defined()) continue;
    const DType dtype = computed(parameter.dtype());
    const Device device = process_group.carrier_for(parameter.device());
    const auto has_room = [&](const Bucket& bucket) {
      return bucket.dtype == dtype && bucket.device == device && bucket.size * element_size(dtype) < bucket_bytes;
    };
    if (buckets_.empty() || !has_room(buckets_.back())) buckets_.push_back({dtype, device});
    Bucket& bucket = buckets_.back();
    slots_[index] = {buckets_.size() - 1, bucket.size};
    bucket.size += parameter.numel();
    ++bucket.members;
  }
}

void Buckets::open() {
  for (Bucket& bucket : buckets_) {
    bucket.elements = allocate({bucket.size}, bucket.dtype, bucket.device);
    bucket.missing = bucket.members;
  }
  for (Slot& slot : slots_) slot.is_filled = false;
  started_ = 0;
  is_settled_ = false;
}

void Buckets::sum_early() { summing_early = this; }

// Not a view, so that a gradient has no base through which autograd would tie it to the others.
Tensor Buckets::place_of(size_t parameter) const {
  const Slot& slot = slots_[parameter];
  Array place = impl(buckets_[slot.bucket].elements);
  place.layout = Layout::row_major(parameters_[parameter].shape());
  place.layout.offset = slot.offset;
  return wrap(std::move(place));
}

void Buckets::put(size_t parameter, const Tensor& gradient) {
  const Unrecorded unrecorded;
  const Tensor place = place_of(parameter);
  const auto carried = [&](const Tensor& x) { return x.to(place.device()).to(place.dtype()); };
  const Tensor before = parameters_[parameter].grad();
  const double share = 1.0 / process_group_->size();
  if (gradient.defined() && before.defined()) {
    place[Ellipsis] = (carried(gradient) + carried(before)) * share;
  } else if (gradient.defined() || before.defined()) {
    place[Ellipsis] = carried(gradient.defined() ? gradient : before) * share;
  } else {
    place[Ellipsis] = 0;
  }
  slots_[parameter].is_filled = true;
  --buckets_[slots_[parameter].bucket].missing;
  if (summing_early != this) return;
  for (; started_ < buckets_.size() && buckets_[started_].missing == 0; ++started_)
    process_group_->start_sum(buckets_[started_].elements);
  process_group_->advance_sums();
}

void Buckets::settle() noexcept {
  if (std::exchange(is_settled_, true)) return;
  if (summing_early == this) summing_early = nullptr;
  const Unrecorded unrecorded;
  for (size_t parameter = 0; parameter < slots_.size(); ++parameter) {
    if (parameters_[parameter].defined() && !has(parameter)) place_of(parameter).zero_();
  }
  for (; started_ < buckets_.size(); ++started_) process_group_->start_sum(buckets_[started_].elements);
  process_group_->finish_sums();
}

void Buckets::settle_early_sums() noexcept {
  if (summing_early != nullptr) summing_early->settle();
}

void Buckets::add(const Buckets& more) {
  for (size_t i = 0; i < buckets_.size(); ++i) buckets_[i].elements.add_(more.buckets_[i].elements);
}

Tensor Buckets::mean_of(size_t parameter) const {
  return place_of(parameter).to(parameters_[parameter].dtype()).to(parameters_[parameter].device());
}

void Buckets::close() {
  for (Bucket& bucket : buckets_) bucket.elements = Tensor();
}

}  // namespace inlay::dist
