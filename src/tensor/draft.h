// The formula of an op, begun from those of its pending inputs. See Note [Pending results].
#pragma once

#include <mutex>
#include <span>

#include "tensor/impl.h"
#include "tensor/input.h"
#include "tensor/pending.h"

namespace inlay::core {

// It holds the mutexes of the results that it takes over, so no door may be opened while it lives.
class Draft {
 public:
  using Value = Formula::Value;
  static constexpr size_t most_inputs = 3;

  // Whether a gradient rule may save the inputs, which are then kept unless they are cheap.
  enum class Fate { passing, saved };

  // The inputs broadcast to the shape. Those that are pending are either taken over or completed.
  Draft(const Shape& shape, Device device, std::span<const Input> inputs, Fate fate = Fate::passing);

  bool takes_over_any() const { return taken_count_ > 0; }
  // One of the inputs. A number is stored in `dtype`; a tensor keeps its own.
  Value value_of(Input input, DType dtype);
  // The same for a tensor.
  Value value_of(Input input) { return value_of(input, input.tensor->dtype); }
  Formula& formula() { return formula_; }

  // This uses the draft up.
  Array put_off(Value value) { return Pending::put_off(std::move(formula_), value, shape_, device_); }

 private:
  void choose(std::span<const Input> inputs, Fate fate);
  void make_room(std::span<const Input> inputs);
  Pending* taken_for(Input input) const;

  const Shape& shape_;
  Device device_;
  Formula formula_;
  size_t taken_count_ = 0;
  Pending* taken_[most_inputs] = {};
  std::unique_lock<std::mutex> locks_[most_inputs];
};

inline bool is_pending(Input input) { return input.tensor != nullptr && input.tensor->is_pending(); }

// Formulas have no steps for the dtypes that are for storage only, and meta computes nothing.
bool suits_formulas(std::span<const Input> inputs, DType result, Device device);

}  // namespace inlay::core
