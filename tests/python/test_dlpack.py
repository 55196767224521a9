"""Arrays that come only by DLPack's protocol. The structures here are stated from dlpack.h."""

import ctypes
import sys

import numpy as np
import pytest
import swell
import torch
from swell import Schedule, Tensor, f32, read, write

M, N = swell.dims("M N")
READ_ONLY, COPIED, PADDED = 1, 2, 4


@swell.kernel(schedule=Schedule().tile(M=4, N=32))
def copy(x: Tensor[M, N, f32], y: Tensor[M, N, f32]):
    write(y, read(x))


class Versioned(ctypes.Structure):
    _fields_ = [
        *[(name, ctypes.c_uint32) for name in ("major", "minor")],
        *[(name, ctypes.c_uint64) for name in ("manager", "deleter", "flags", "data")],
        *[(name, ctypes.c_int32) for name in ("device", "number", "rank")],
        *[(name, ctypes.c_uint8) for name in ("code", "bits")],
        ("lanes", ctypes.c_uint16),
        *[(name, ctypes.c_uint64) for name in ("shape", "strides", "byte_offset")],
    ]


class Described:
    """A dense f32 matrix with null strides, and whatever `fields` say."""

    def __init__(self, array, **fields):
        self.array, self.shape = array, np.array(array.shape, "i8")
        usual = dict(major=1, data=array.ctypes.data, device=1, rank=2, code=2, bits=32, lanes=1)
        self.tensor = Versioned(shape=self.shape.ctypes.data, **usual | fields)

    def __dlpack__(self, **_):
        make = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
        return make(("PyCapsule_New", ctypes.pythonapi))(
            ctypes.addressof(self.tensor), b"dltensor_versioned", None
        )


class Modern:
    def __init__(self, array):
        self.array, self.streams = array, []

    def __dlpack__(self, **options):
        self.streams.append(options.get("stream"))
        return self.array.__dlpack__(**options)


class Legacy(Modern):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


def counting():
    return np.arange(12, dtype="f4").reshape(3, 4)


def test_a_byte_offset_null_strides_and_a_later_minor_version_are_honoured():
    x, y = counting(), np.zeros((2, 4), "f4")
    swell.jit(copy)(Described(x[:2], byte_offset=16, minor=99), Described(y))
    assert (y == x[1:]).all()


def test_a_read_only_array_can_be_read_but_not_written():
    x, y = counting(), np.zeros((3, 4), "f4")
    x.flags.writeable = False
    swell.jit(copy)(Modern(x), Legacy(y))
    assert (y == x).all()
    for disguise, message in ((Modern, "'y' is read-only"), (Legacy, "'y' cannot be passed")):
        with pytest.raises(swell.InputError, match=message):
            swell.jit(copy)(y + 1, disguise(x))
    assert (x == counting()).all()


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"major": 2}, "'y' comes in version 2"),
        ({"flags": READ_ONLY}, "'y' is read-only"),
        ({"flags": COPIED}, "'y' lends only a copy"),
        ({"flags": PADDED, "code": 17, "bits": 4, "lanes": 2}, "'y' has a byte for each"),
        ({"lanes": 4}, "'y' has elements that Swell does not know"),
        ({"device": 4}, "'y' is neither on the host"),
        ({"device": 13}, "'y' is on cuda:0, but 'x' is on cpu"),
    ],
    ids=str,
)
def test_what_cannot_be_written_is_refused(fields, message):
    y = np.zeros((3, 4), "f4")
    with pytest.raises(swell.InputError, match=message):
        swell.jit(copy)(counting(), Described(y, **fields))
    assert not y.any()


@pytest.mark.parametrize("disguise", [Modern, Legacy])
def test_the_deleter_runs_after_a_call_and_after_a_refusal(disguise):
    x = counting()
    before = sys.getrefcount(x)
    swell.jit(copy)(disguise(x), np.zeros((3, 4), "f4"))
    with pytest.raises(swell.InputError):
        swell.jit(copy)(disguise(x), np.zeros((3, 5), "f4"))
    assert sys.getrefcount(x) == before


def test_a_host_array_is_given_no_stream():
    x = Modern(counting())
    swell.jit(copy)(x, np.zeros((3, 4), "f4"))
    assert x.streams == [None]


@pytest.mark.parametrize("is_named", [True, False])
def test_the_stream_of_a_call_waits_for_the_arrays_library(gpu, is_named):
    x, y, kernel = torch.zeros(3, 4, device=gpu), torch.zeros(3, 4, device=gpu), swell.jit(copy)
    kernel(x, y)
    theirs, ours, guest = torch.cuda.Stream(), torch.cuda.Stream(), Modern(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(theirs):
        torch.cuda._sleep(200_000_000)
        x.fill_(2)
        kernel(guest, Modern(y), stream=ours.cuda_stream if is_named else None)
    torch.cuda.synchronize()
    assert guest.streams[-1] == (ours.cuda_stream if is_named else 1) and (y == 2).all()
