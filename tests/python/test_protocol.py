"""Capsules, the keywords of __dlpack__, and who frees what."""

import subprocess
import sys
import threading
import weakref

import extension
import numpy as np
import pytest
import torch
from capsules import IS_COPIED, IS_PADDED, READ_ONLY, OldProducer, Producer, name_of, struct_in

VERSION = (1, 0)


@pytest.fixture(autouse=True)
def nothing_leaks():
    before = extension.bytes_in_use()
    yield
    assert extension.bytes_in_use() == before


# ---- As a consumer ----


@pytest.mark.parametrize("max_version, name", [(None, "dltensor"), (VERSION, "dltensor_versioned")])
def test_a_capsule_is_used_once(max_version, name):
    array = np.arange(3.0)
    references = sys.getrefcount(array)
    producer = Producer(array.__dlpack__(max_version=max_version))
    assert extension.elements(producer) == [0, 1, 2]
    assert name_of(producer.capsule) == "used_" + name
    assert sys.getrefcount(array) == references
    with pytest.raises(BufferError, match="has been used"):
        extension.elements(producer)
    del producer
    assert sys.getrefcount(array) == references


def test_what_is_no_capsule_is_refused():
    with pytest.raises(BufferError, match="no DLPack capsule"):
        extension.elements(Producer("text"))


@pytest.mark.parametrize("device_type, stream", [(1, None), (2, 1), (3, None), (13, 1)])
def test_a_producer_on_a_gpu_is_told_the_legacy_stream(device_type, stream):
    producer = Producer(np.zeros(1).__dlpack__(), device=(device_type, 0))
    extension.shape(producer)
    assert producer.keywords.pop("stream", None) == stream
    assert producer.keywords == {"max_version": (1, 3), "copy": False}


def test_a_producer_from_before_version_1_is_asked_again():
    array = np.zeros(2)
    extension.fill(OldProducer(array), np.array([True, False]), 5)
    assert array.tolist() == [5, 0]


def test_byte_offset_is_followed():
    capsule = np.arange(5.0)[:2].__dlpack__(max_version=VERSION)
    struct_in(capsule).byte_offset = 3 * 8
    assert extension.elements(Producer(capsule)) == [3, 4]


@pytest.mark.parametrize(
    "field, value, message",
    [("major", 2, r"DLPack 2\."), ("device_type", 10, "device type 10"), ("lanes", 4, "4 lanes"), ("bits", 128, "128")],
)
def test_a_refused_struct_is_freed_once(field, value, message):
    array = np.zeros(4)
    references = sys.getrefcount(array)
    capsule = array.__dlpack__(max_version=VERSION)
    setattr(struct_in(capsule), field, value)
    with pytest.raises(BufferError, match=message):
        extension.shape(Producer(capsule))
    assert sys.getrefcount(array) == references
    del capsule
    assert sys.getrefcount(array) == references


# ---- As a producer ----


@pytest.mark.parametrize(
    "max_version, name",
    [(None, "dltensor"), ((0, 8), "dltensor"), ((1, 0), "dltensor_versioned"), ((2, 0), "dltensor_versioned")],
)
def test_max_version_chooses_the_struct(max_version, name):
    capsule = extension.counting(3, "int64").__dlpack__(max_version=max_version)
    assert name_of(capsule) == name
    assert np.from_dlpack(Producer(capsule)).tolist() == [0, 1, 2]
    assert name_of(capsule) == "used_" + name


@pytest.mark.parametrize("copy", [None, False, True])
def test_copy_is_obeyed_and_flagged(copy):
    result = extension.counting(3, "int64")
    struct = struct_in(result.__dlpack__(max_version=VERSION, copy=copy))
    assert (struct.major, struct.flags) == (1, IS_COPIED if copy else 0)
    assert (struct.data != extension.address(result)) == bool(copy)


def test_negative_strides_are_copied_unless_that_is_forbidden():
    backwards = extension.slice(extension.counting(3, "int64"), "::-1")
    copied = struct_in(backwards.__dlpack__(max_version=VERSION))
    assert (copied.flags, copied.strides[0]) == (IS_COPIED | READ_ONLY, 1)
    shared = struct_in(backwards.__dlpack__(max_version=VERSION, copy=False))
    assert (shared.flags, shared.strides[0]) == (0, -1)


def test_read_only_memory_is_copied_unless_that_is_forbidden():
    constants = extension.constants()
    assert struct_in(constants.__dlpack__(max_version=VERSION)).flags == IS_COPIED | READ_ONLY
    assert struct_in(constants.__dlpack__(max_version=VERSION, copy=False)).flags == READ_ONLY
    assert struct_in(constants.__dlpack__(max_version=VERSION, copy=True)).flags == IS_COPIED
    torch.from_dlpack(constants.__dlpack__()).zero_()
    torch.from_dlpack(constants).zero_()
    assert extension.elements(constants) == [1, 2, 3]
    with pytest.raises(BufferError, match="read-only"):
        constants.__dlpack__(copy=False)


def test_int4_needs_the_versioned_struct():
    result = extension.counting(3, "int4")
    assert struct_in(result.__dlpack__(max_version=VERSION)).flags == IS_PADDED
    with pytest.raises(BufferError, match="int4"):
        result.__dlpack__()


def test_devices():
    result = extension.counting(3, "int64")
    assert result.__dlpack_device__() == (1, 0)
    assert np.from_dlpack(result, device="cpu").ctypes.data == extension.address(result)
    with pytest.raises(BufferError, match="only on the CPU or a CUDA GPU"):
        result.__dlpack__(dl_device=(10, 0))
    with pytest.raises(BufferError, match="copy is False"):
        result.__dlpack__(dl_device=(2, 0), copy=False)
    with pytest.raises(BufferError, match="cuda:100"):
        result.__dlpack__(dl_device=(2, 100))


def test_the_cpu_has_no_streams():
    result = extension.counting(3, "int64")
    assert name_of(result.__dlpack__(stream=None)) == name_of(result.__dlpack__(stream=-1)) == "dltensor"
    with pytest.raises(BufferError, match="no streams"):
        result.__dlpack__(stream=1)
    with pytest.raises(TypeError):
        result.__dlpack__(None)  # the protocol has keywords only


# ---- Lifetimes ----

CONSUMERS = {
    "numpy": np.from_dlpack,
    "torch": torch.from_dlpack,
    "unused capsule": lambda result: result.__dlpack__(),
    "unused versioned capsule": lambda result: result.__dlpack__(max_version=VERSION),
}


@pytest.mark.parametrize("consumer", CONSUMERS)
def test_a_consumer_keeps_the_memory_until_any_thread_drops_it(consumer):
    before = extension.bytes_in_use()
    held = [CONSUMERS[consumer](extension.counting(1000, "int64"))]
    assert extension.bytes_in_use() >= before + 8000
    thread = threading.Thread(target=held.clear)
    thread.start()
    thread.join()
    assert extension.bytes_in_use() == before


@pytest.mark.parametrize("lend", [lambda array: array, torch.from_numpy], ids=["numpy", "torch"])
def test_an_argument_lives_until_a_thread_of_cpp_drops_it(lend):
    array = np.arange(3.0)
    watched = weakref.ref(array)
    extension.keep(lend(array))
    del array
    assert watched() is not None
    assert extension.elements(extension.kept()) == [0, 1, 2]
    extension.drop_on_another_thread()
    assert watched() is None


def test_a_view_of_an_argument_keeps_it_through_all_three_libraries():
    array = np.arange(3.0)
    watched = weakref.ref(array)
    tail = torch.from_dlpack(extension.slice(array, "1:"))
    del array
    assert watched() is not None
    assert tail.tolist() == [1, 2]
    del tail
    assert watched() is None


def test_calls_leave_no_reference_behind():
    array = np.zeros(3)
    references = sys.getrefcount(array)
    for _ in range(100):
        np.from_dlpack(extension.same(array))
        with pytest.raises(IndexError):
            extension.fill(array, np.ones(2, bool), 1)
        with pytest.raises(TypeError):
            extension.fill(array, "no mask", 1)
    assert sys.getrefcount(array) == references


def test_a_capsule_may_die_while_an_exception_is_raised():
    with pytest.raises(ZeroDivisionError):
        print(extension.same(np.zeros(1)).__dlpack__(), 1 / 0)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_loans_may_outlive_the_interpreter(library):
    program = f"""
import extension, {library} as library
extension.keep(library.ones(3))
borrowed = library.from_dlpack(extension.counting(3, "int64"))
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=120)
    assert (ended.returncode, ended.stderr) == (0, "")
