#include "autograd/captures.h"

#include "inlay/autograd.h"

namespace inlay::core {

FirstRun::~FirstRun() {
  captures_.first_serial = start_;
  captures_.last_serial = thread_state.last_serial;
}

Impl& FirstRun::stand_in(Impl& t) {
  Impl& seen = as_outer_sees(t);
  if (!is_new(t) && !captures_.by_serial.contains(t.serial))
    captures_.by_serial[t.serial] = {recorder_.save_operand(seen).tensor, seen.history.slot};
  return seen;
}

Impl& LaterRun::stand_in(Impl& t) {
  if (is_new(t) || captures_.has_made(t)) return t;
  Tensor& known = stand_ins_[t.serial];
  if (!known.defined()) {
    const auto found = captures_.by_serial.find(t.serial);
    if (found == captures_.by_serial.end())
      fail(
          "the function now uses a tensor that it did not use at first; pass, as inputs, the tensors that are replaced "
          "before the backward pass");
    const EnableGrad with_its_history;
    known = found->second.value.get();
    impl(known).history.slot = found->second.slot.lock();
  }
  return impl(known);
}

}  // namespace inlay::core
