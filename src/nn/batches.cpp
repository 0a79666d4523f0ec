// Shuffled batches. An epoch's order depends on the seed and its number alone, so the state is one count.
#include "inlay/array.h"
#include "inlay/creation.h"
#include "inlay/training.h"
#include "tensor/dry_run.h"

namespace inlay::nn {

using namespace core;

Batches::Batches(int64_t items, int64_t batch_size, const BatchOptions& options, Caller caller)
    : items_(items), batch_size_(batch_size), options_(options) {
  const Scope scope("Batches", caller, untraced);
  if (items < 1 || batch_size < 1 || per_epoch() < 1) fail("{} items make no batch of {}", items, batch_size);
  actual_state(taken_) = 0;  // a dry run may have made other batches at this address
}

int64_t Batches::per_epoch() const {
  return options_.drop_last ? items_ / batch_size_ : (items_ - 1) / batch_size_ + 1;
}

int64_t Batches::epoch() const { return actual_state(taken_) / per_epoch(); }

Tensor Batches::next(Caller caller) {
  const Scope scope("Batches::next", caller);
  int64_t& taken = actual_state(taken_);
  Tensor& order = actual_state(order_);
  const int64_t first = taken % per_epoch() * batch_size_;
  if (first == 0 || !order.defined()) {
    // Counted from the end, so as to have nothing in common with what else draws from that seed.
    Generator generator = {options_.seed, ~static_cast<uint64_t>(epoch())};
    const UseGenerator use(generator);
    order = options_.shuffle ? randperm(items_) : arange(items_);
  }
  Tensor batch = order.narrow(0, first, std::min(batch_size_, items_ - first)).clone();
  ++taken;
  return batch;
}

}  // namespace inlay::nn
