// Reads and writes through a subscript: which op serves which form.
#pragma once

#include <functional>
#include <optional>

#include "indexing/subscript.h"
#include "ops/elementwise/arithmetic.h"

namespace inlay::core {

// The copy that an advanced subscript reads.
Tensor read(const Subscript& subscript, Caller caller);
// The op that it is, in traces and graphs.
inline const char* read_name(const Subscript& subscript) {
  return subscript.mask.defined() ? "masked_select" : "index";
}

// t[key] = value, by one of three routes: copy_ or fill_, masked_fill_, or index_put_.
void assign(const Subscript& subscript, const Operand& operand, Caller caller);
// The first of them, for the view that a basic subscript gave.
void assign(const Tensor& view, const Operand& operand, Caller caller);
// t[key] op= value.
void update(Arithmetic kind, const Subscript& subscript, const Operand& value, Caller caller);

// Reads the cells of an advanced subscript, lets `change` apply the value to that copy, and writes it back.
using Change = std::function<void(const Tensor& cells)>;
void modify(const Subscript& s, const Operand& value, const Change& change);

// t[mask] = values[mask], or op=, for values of t's shape and device, if nothing needs a gradient.
bool can_write_densely(const Subscript& subscript);
void write_densely(std::optional<Arithmetic> kind, const Subscript& subscript, const Tensor& values);

}  // namespace inlay::core
