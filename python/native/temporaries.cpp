#include "temporaries.h"

#include <opcode.h>

namespace inlay::python {

#if PY_VERSION_HEX >= 0x030E0000

bool is_temporary(nb::handle operand) { return PyUnstable_Object_IsUniqueReferencedTemporary(operand.ptr()) != 0; }

#else

// One reference is not proof enough: in operator.isub(*pair) that one is the tuple's. It is the interpreter's own if
// the interpreter is running the operator itself.
bool is_temporary(nb::handle operand) {
  if (Py_REFCNT(operand.ptr()) != 1) return false;
  PyFrameObject* frame = PyEval_GetFrame();
  if (frame == nullptr || PyFrame_GetLasti(frame) < 0) return false;
  const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
  const nb::object instructions = steal_checked(PyCode_GetCode(reinterpret_cast<PyCodeObject*>(code.ptr())));
  const auto running = static_cast<unsigned char>(PyBytes_AS_STRING(instructions.ptr())[PyFrame_GetLasti(frame)]);
#ifdef STORE_SLICE
  if (running == STORE_SLICE) return true;
#endif
  return running == STORE_SUBSCR || running == BINARY_OP;
}

#endif

}  // namespace inlay::python
