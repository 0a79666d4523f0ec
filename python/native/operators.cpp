// Arithmetic, comparisons and compound assignment.
//
// Note [Compound assignment]. Python runs t[mask] += v as `read = t[mask]; read += v; t[mask] = read`. The read is
// lazy, and in two ways the three calls still make one pass:
// - A number is only noted on the read. The assignment then runs C++'s t[mask] += v, and any other use applies it
//   first.
// - Nothing can share the elements of a read that has not happened, so `read + v`, which is lazy too, may take its
//   place.
#include "inlay/elementwise.h"
#include "inlay/products.h"
#include "temporaries.h"

namespace inlay::python {
namespace {

using Unary = Tensor (*)(TensorRef, Caller);
using Binary = Tensor (*)(Operand, Operand, Caller);

nb::object not_implemented() { return nb::borrow(Py_NotImplemented); }

Tensor positive(TensorRef x, Caller caller) { return x.get().clone(caller); }

template <Unary Op>
PyObject* unary(PyObject* self) {
  return guarded([&] {
    Tensor x = *tensor_in(self);
    return to_python(run(are_small(x), [&] { return Op(std::move(x), nowhere); }));
  });
}

Tensor apply(Binary op, Operand a, Operand b) {
  return run(are_small(a, b), [&] {
    promote(Promoting::with_0d_tensors, a, b);
    return op(std::move(a), std::move(b), nowhere);
  });
}

PyObject* apply(Binary op, PyObject* left, PyObject* right) {
  return guarded([&] {
    if (!is_array_like(left) || !is_array_like(right)) return not_implemented();
    return to_python(apply(op, to_operand(left), to_operand(right)));
  });
}

template <Binary Op>
PyObject* binary(PyObject* left, PyObject* right) {
  return apply(Op, left, right);
}

bool is_pending_read(const Tensor& tensor) { return detail::is_picked(tensor) && detail::is_pending(tensor); }

bool replace_read(Tensor& read, Binary op, const Operand& value) {
  const Tensor before = read;
  if (!is_pending_read(before) || before.requires_grad()) return false;
  Tensor result = apply(op, before, value);
  const bool is_under_same_mask = detail::is_picked(result);
  if (result.dtype() != before.dtype() || !(is_under_same_mask || result.shape() == before.shape())) return false;
  read = std::move(result);
  return true;
}

// A 0-d value of a wider dtype gets an axis, so that C++ computes in that dtype, and rounds only the result.
void keep_precision(const Tensor& target, Operand& value) {
  const Tensor* both[] = {&target, &value.tensor()};
  const std::optional<DType> common = common_dtype(Promoting::with_0d_tensors, both);
  if (!common || *common == target.dtype() || target.dim() == 0 || value.tensor().dim() > 0) return;
  value = value.tensor().to(target.device(), nowhere).unsqueeze(0, nowhere);
}

PyObject* update(Binary op, InPlace in_place, Compound through_subscript, PyObject* self, PyObject* right) {
  return guarded([&] {
    if (!is_array_like(right)) return not_implemented();
    if (through_subscript != nullptr && is_number(right) && is_pending_read(*tensor_in(self)) && is_temporary(self)) {
      const PendingUpdate pending = {in_place, through_subscript, to_scalar(right)};
      tensor_object_in(self)->update = std::make_unique<PendingUpdate>(pending);
      return nb::borrow(self);
    }
    Operand value = to_written_value(right, *tensor_in(self));
    if (!replace_read(*tensor_in(self), op, value)) {
      const Tensor target = *tensor_in(self);
      run(are_small(target, value), [&] {
        keep_precision(target, value);
        (target.*in_place)(std::move(value), nowhere);
      });
    }
    return nb::borrow(self);
  });
}

template <Binary Op, InPlace Method, Compound Operator = nullptr>
PyObject* compound(PyObject* self, PyObject* right) {
  return update(Op, Method, Operator, self, right);
}

PyObject* power(PyObject* base, PyObject* exponent, PyObject* modulus) {
  return modulus == Py_None ? binary<pow>(base, exponent) : not_implemented().release().ptr();
}

PyObject* power_in_place(PyObject* self, PyObject* exponent, PyObject* /*modulus*/) {
  return compound<pow, &Tensor::pow_>(self, exponent);
}

PyObject* product(PyObject* left, PyObject* right) {
  return guarded([&] {
    if (!is_array_like(left) || !is_array_like(right)) return not_implemented();
    Tensor a = to_tensor(left);
    Tensor b = to_tensor(right);
    return to_python(run(are_small(a, b), [&] {
      promote(Promoting::always, a, b);
      return matmul(a, b, nowhere);
    }));
  });
}

PyObject* compare(PyObject* self, PyObject* other, int relation) {
  static_assert(Py_LT == 0 && Py_LE == 1 && Py_EQ == 2 && Py_NE == 3 && Py_GT == 4 && Py_GE == 5);
  constexpr Binary comparisons[] = {lt, le, eq, ne, gt, ge};
  return apply(comparisons[relation], self, other);
}

template <Binary Op, InPlace Method, Compound Operator = nullptr>
void add_both(Slots& slots, int plain_id, int compound_id) {
  slots.push_back(slot(plain_id, binary<Op>));
  slots.push_back(slot(compound_id, compound<Op, Method, Operator>));
}

}  // namespace

void add_operators(Slots& slots) {
  slots.insert(slots.end(), {slot(Py_nb_negative, unary<neg>), slot(Py_nb_positive, unary<positive>),
                             slot(Py_nb_absolute, unary<abs>), slot(Py_nb_invert, unary<bitwise_not>),
                             slot(Py_nb_power, power), slot(Py_nb_inplace_power, power_in_place),
                             slot(Py_nb_matrix_multiply, product), slot(Py_tp_richcompare, compare)});
  add_both<add, &Tensor::add_, (&Tensor::operator+=)>(slots, Py_nb_add, Py_nb_inplace_add);
  add_both<sub, &Tensor::sub_, (&Tensor::operator-=)>(slots, Py_nb_subtract, Py_nb_inplace_subtract);
  add_both<mul, &Tensor::mul_, (&Tensor::operator*=)>(slots, Py_nb_multiply, Py_nb_inplace_multiply);
  add_both<div, &Tensor::div_, (&Tensor::operator/=)>(slots, Py_nb_true_divide, Py_nb_inplace_true_divide);
  add_both<floor_divide, &Tensor::floor_divide_>(slots, Py_nb_floor_divide, Py_nb_inplace_floor_divide);
  add_both<remainder, &Tensor::remainder_>(slots, Py_nb_remainder, Py_nb_inplace_remainder);
  add_both<bitwise_and, &Tensor::bitwise_and_>(slots, Py_nb_and, Py_nb_inplace_and);
  add_both<bitwise_or, &Tensor::bitwise_or_>(slots, Py_nb_or, Py_nb_inplace_or);
  add_both<bitwise_xor, &Tensor::bitwise_xor_>(slots, Py_nb_xor, Py_nb_inplace_xor);
  add_both<bitwise_left_shift, &Tensor::bitwise_left_shift_>(slots, Py_nb_lshift, Py_nb_inplace_lshift);
  add_both<bitwise_right_shift, &Tensor::bitwise_right_shift_>(slots, Py_nb_rshift, Py_nb_inplace_rshift);
}

}  // namespace inlay::python
