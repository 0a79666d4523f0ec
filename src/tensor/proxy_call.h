// How a call of an op that is given a proxy reaches the transforms. See Note [Proxies].
#pragma once

#include "tensor/op_call.h"
#include "tensor/proxy.h"

namespace inlay::core {

// A way to call an op's entry point again, with other arguments of the same types.
struct Entry {
  std::vector<Tensor> (*call)(void (*function)(), Arguments arguments, Caller caller);
  void (*function)();
};

// src/transforms/ defines these.
bool needs_a_rule(Arguments arguments);
std::vector<Tensor> run_by_rule(const OpInfo& op, Arguments arguments, Entry entry, Caller caller);

}  // namespace inlay::core
