// t[key], and t[key] = value.
#include <algorithm>

#include "inlay/movement.h"
#include "temporaries.h"

namespace inlay::python {
namespace {

// By these a subscript knows whether it is about to be assigned to.
constexpr detail::Frame in_reading = {"__getitem__", nullptr};
constexpr detail::Frame in_assigning = {"__setitem__", nullptr};

// Where NumPy's argmax, or a loop over its array, gives an integer, ours gives such a tensor.
bool is_one_integer(const Tensor& tensor) {
  return is_integer(tensor.dtype()) && tensor.dim() == 0 && tensor.device() == Device() &&
         !detail::is_transformed(tensor);
}

// An array has __index__ too, but unlike NumPy's int64 and its kin it also has __len__.
bool is_position(nb::handle item) {
  if (PyLong_Check(item.ptr())) return !PyBool_Check(item.ptr());
  if (const Tensor* tensor = tensor_in(item)) return is_one_integer(*tensor);
  if (PyIndex_Check(item.ptr()) == 0) return false;
  return !nb::hasattr(item, "__len__") && !detail::python::is_instance(item.ptr(), "numpy", "bool_");
}

bool is_basic(nb::handle item) {
  return PySlice_Check(item.ptr()) || item.is_none() || item.is(Py_Ellipsis) || is_position(item);
}

std::span<PyObject*> items_of(PyObject*& key) {
  if (!PyTuple_Check(key)) return {&key, 1};
  return {&PyTuple_GET_ITEM(key, 0), static_cast<size_t>(PyTuple_GET_SIZE(key))};
}

// With no class of error, a number that is too large is clamped.
int64_t position_in(nb::handle number, PyObject* if_too_large) {
  const Py_ssize_t position = PyNumber_AsSsize_t(number.ptr(), if_too_large);
  if (position == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return position;
}

Bound to_bound(nb::handle bound) { return bound.is_none() ? Bound() : Bound(position_in(bound, nullptr)); }

Index to_index(nb::handle item) {
  if (is_position(item)) return position_in(item, PyExc_IndexError);
  if (const Tensor* tensor = tensor_in(item)) return *tensor;
  if (PySlice_Check(item.ptr())) {
    const auto* slice = reinterpret_cast<PySliceObject*>(item.ptr());
    return Slice(to_bound(slice->start), to_bound(slice->stop), to_bound(slice->step));
  }
  if (item.is_none()) return None;
  if (item.is(Py_Ellipsis)) return Ellipsis;
  if (PyBool_Check(item.ptr())) return item.is(Py_True);
  if (!is_array_like(item))
    throw IndexError(std::string("an index is an integer, a slice, None, ..., or an array of integers or bools, not ") +
                     Py_TYPE(item.ptr())->tp_name);
  const Elements given = elements_of(item);
  const bool is_empty_list = given.is_new && given.tensor.numel() == 0;
  return is_empty_list ? given.tensor.to(int64) : given.tensor;
}

Key key_in(nb::handle key, detail::Frame frame) {
  if (!PyTuple_Check(key.ptr())) return {to_index(key), nowhere, frame};
  std::vector<Index> indices;
  indices.reserve(PyTuple_GET_SIZE(key.ptr()));
  for (const nb::handle item : nb::borrow<nb::tuple>(key)) indices.push_back(to_index(item));
  return {std::move(indices), nowhere, frame};
}

PyObject* get_item(PyObject* self, PyObject* given) {
  return guarded([&] {
    Key key = key_in(given, in_reading);
    const Tensor source = *tensor_in(self);
    const std::span<PyObject*> items = items_of(given);
    // NumPy gives a number for one element, so that `t[0], t[1] = t[1], t[0]` exchanges two.
    const bool is_one_element = std::ranges::all_of(items, is_position) && std::ssize(items) == source.dim(nowhere);
    const auto is_quick = [&](nb::handle item) {
      const Tensor* index = tensor_in(item);
      return index != nullptr ? are_small(source, *index) : is_basic(item) && !detail::is_picked(source);
    };
    return to_python(run(std::ranges::all_of(items, is_quick), [&] {
      Tensor part = source[std::move(key)];
      return is_one_element ? part.clone(nowhere) : part;
    }));
  });
}

// Null unless the value is target[key] itself, with an update that is yet to be applied. It then drops that read. See
// Note [Compound assignment].
std::unique_ptr<PendingUpdate> take_update(const Tensor& target, nb::handle key, nb::handle value) {
  TensorObject* read = tensor_object_in(value);
  if (read == nullptr || !read->update || !is_temporary(value)) return nullptr;
  const Tensor* mask = tensor_in(key);
  if (mask == nullptr || !detail::is_pending_read_of(read->tensor, target, *mask)) return nullptr;
  read->tensor = Tensor();
  return std::move(read->update);
}

int set_item(PyObject* self, PyObject* given, PyObject* value) {
  return guarded(-1, [&] {
    if (value == nullptr) throw Error("elements of a tensor cannot be deleted");
    const Tensor target = *tensor_in(self);
    if (detail::is_picked(target) && is_temporary(self))
      throw Error(
          "this would write to a temporary copy, and be lost; put all the indices in one key, or name the copy");
    const bool is_short = are_small(target);
    const std::unique_ptr<PendingUpdate> update = take_update(target, given, value);
    Tensor* mask = is_short ? nullptr : lazy_temporary_in(given);
    Key key = mask != nullptr ? Key(std::move(*mask), nowhere, in_assigning) : key_in(given, in_assigning);
    if (update) {
      run(is_short, [&] {
        detail::AssignedValue number(update->number, nowhere, in_assigning);
        (target[std::move(key)].*update->through_subscript)(std::move(number));
      });
      return 0;
    }
    Operand stored = is_list_or_tuple(value)
                         ? Operand(elements_of(value, target.dtype()).tensor.to(target.device()), nowhere)
                         : to_written_value(value, target);
    run(is_short, [&] { target[std::move(key)] = detail::AssignedValue(std::move(stored), nowhere, in_assigning); });
    return 0;
  });
}

}  // namespace

Key to_key(nb::handle key) { return key_in(key, in_reading); }

void add_subscripts(Slots& slots) {
  slots.insert(slots.end(), {slot(Py_mp_subscript, get_item), slot(Py_mp_ass_subscript, set_item)});
}

}  // namespace inlay::python
