// Elements, to and from Python and other libraries.
#include <cstring>

#include "casters.h"
#include "inlay/autograd.h"
#include "inlay/creation.h"
#include "module.h"

namespace inlay::python {
namespace {

nb::tuple to_pair(Elements elements) { return nb::make_tuple(to_python(std::move(elements.tensor)), elements.is_new); }

nb::object lend(Tensor tensor, bool is_for_numpy, const nb::tuple& arguments, const nb::dict& keywords) {
  if (detail::is_pending(tensor)) run_long([&] { tensor.data<const void>(nowhere); });
  const EnableGrad even_under_no_grad;  // the other library may go on using it afterwards
  return nb::steal(detail::python::lend(tensor, arguments.ptr(), keywords.ptr(), is_for_numpy).release());
}

nb::bytes to_bytes(Tensor tensor) {
  const Tensor on_host = run_long([&] { return tensor.detach().to(Device(), nowhere).contiguous(nowhere); });
  const void* elements = run_long([&] { return on_host.data<const void>(nowhere); });
  return nb::bytes(elements, on_host.numel() * element_size(on_host.dtype()));
}

nb::object from_bytes(const nb::bytes& bytes, Shape shape, DType dtype) {
  const int64_t expected = empty(shape, {dtype, "meta"}, nowhere).numel() * element_size(dtype);
  if (static_cast<int64_t>(bytes.size()) != expected)
    throw Error("the tensor needs " + std::to_string(expected) + " bytes, but has " + std::to_string(bytes.size()));
  Tensor tensor = empty(shape, {dtype}, nowhere);
  if (expected > 0) tensor.with_data<void>([&](void* elements) { std::memcpy(elements, bytes.data(), bytes.size()); });
  return to_python(std::move(tensor));
}

}  // namespace

void define_exchange(nb::module_& module) {
  module.def(
      "elements_of", [](nb::handle object, std::optional<DType> dtype) { return to_pair(elements_of(object, dtype)); },
      nb::arg().none(), nb::arg().none());
  module.def("borrow", [](nb::handle array) { return to_pair(borrow_by_dlpack(array)); });
  module.def("lend", lend);
  module.def("dlpack_device", [](Tensor tensor) { return nb::steal(detail::python::device_of(tensor).release()); });
  module.def(
      "to_numpy",
      [](nb::handle producer, nb::handle dtype, nb::handle copy) {
        return nb::steal(detail::python::to_numpy(producer.ptr(), dtype.ptr(), copy.ptr()).release());
      },
      nb::arg(), nb::arg().none(), nb::arg().none());
  module.def("to_bytes", to_bytes);
  module.def("from_bytes", from_bytes);
  module.def(
      "item", [](Tensor tensor) { return item(tensor); }, "The only element, as a number of Python's.");
  module.def(
      "tolist", [](Tensor tensor) { return to_list(tensor); }, "The elements, as nested lists of Python's numbers.");
}

}  // namespace inlay::python
