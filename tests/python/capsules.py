"""Looks inside DLPack capsules, and hands them over as other producers would."""

import ctypes

READ_ONLY = 1
IS_COPIED = 2
IS_PADDED = 4


class Versioned(ctypes.Structure):
    _fields_ = [
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
        ("flags", ctypes.c_uint64),
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_index", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    ]


def python_function(name, result, *arguments):
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


get_name = python_function("PyCapsule_GetName", ctypes.c_char_p, ctypes.py_object)
get_pointer = python_function("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)


def name_of(capsule):
    return get_name(capsule).decode()


def struct_in(capsule):
    struct = Versioned.from_address(get_pointer(capsule, b"dltensor_versioned"))
    struct.capsule = capsule  # which owns it
    return struct


class Producer:
    """Gives one capsule, whatever is asked, and notes what was."""

    def __init__(self, capsule, device=(1, 0)):
        self.capsule = capsule
        self.device = device
        self.keywords = None

    def __dlpack__(self, **keywords):
        self.keywords = keywords
        return self.capsule

    def __dlpack_device__(self):
        return self.device


class OldProducer:
    """An array as a library from before DLPack 1.0 offers it."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()
