"""Arrays from any library are tracked where they lie, or refused."""

import array
import sys
import threading

import numpy as np
import pytest

import kickdrift
from kickdrift import Beam, InputError, Tracker
from rings import DRIFT, EXACT_DRIFT, KICK, WAKE, assert_same, need_gpu, sps, start, tracked

LATTICE = sps(*WAKE, KICK, DRIFT)


class ByDlpack:
    def __init__(self, inner):
        self.inner = inner

    def __dlpack__(self, **options):
        return self.inner.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.inner.__dlpack_device__()


class ByOldDlpack(ByDlpack):
    def __dlpack__(self, stream=None):
        return self.inner.__dlpack__(stream=stream)


class ByInterface:
    def __init__(self, **entries):
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": (8,),
            "typestr": "<f8",
            "data": (4096, False),
        } | entries


@pytest.mark.parametrize("wrap", [ByDlpack, ByOldDlpack, memoryview])
def test_host_protocols(wrap):
    tracker, beam = start(LATTICE)
    wrapped = Beam(dt=wrap(beam.dt), dE=wrap(beam.dE))
    references = sys.getrefcount(beam.dt)
    tracker.track(wrapped)
    left = sys.getrefcount(beam.dt)
    assert left == references
    assert_same(beam, tracked(LATTICE))


def read_only(values):
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    ("arrays", "kind", "message"),
    [
        ({"dE": np.zeros(8, np.float32)}, TypeError, "dE is float32, but must be float64"),
        ({"dE": np.zeros(8, np.int64)}, TypeError, "dE is int64"),
        ({"dE": np.zeros(8, ">f8")}, TypeError, "big-endian float64"),
        ({"dE": np.zeros(8, np.complex64)}, TypeError, "of another dtype"),
        ({"dE": [0.0] * 8}, TypeError, "'list'>, which cannot be tracked in place"),
        ({"dE": np.zeros(16)[::2]}, ValueError, "not contiguous .its stride is 16"),
        ({"dE": np.zeros(8)[::-1]}, ValueError, "not contiguous"),
        ({"dE": np.zeros((8, 1))}, ValueError, "2 dimensions"),
        ({"dE": array.array("d", [0] * 7)}, ValueError, "dE has 7 items, but dt has 8"),
        ({"dE": read_only(np.zeros(8))}, ValueError, "dE is read-only"),
        ({"dE": np.frombuffer(bytearray(65), offset=1)}, ValueError, "multiple of 8"),
        ({"dE": ByDlpack(np.zeros(16)[::2])}, ValueError, "not contiguous"),
        ({"dE": ByDlpack(np.zeros(8, np.float32))}, TypeError, "float32"),
        ({"dE": ByDlpack(read_only(np.zeros(8)))}, (ValueError, BufferError), "read-?only"),
        ({"dE": ByInterface()}, ValueError, "dE is on a GPU, but dt is not"),
        ({"dE": ByInterface(data=(4096, True))}, ValueError, "read-only"),
        ({"dE": ByInterface(strides=(16,))}, ValueError, "not contiguous"),
        ({"dE": ByInterface(typestr="<f4")}, TypeError, "float32"),
        ({"dE": ByInterface(shape=None)}, TypeError, "malformed"),
        ({"dt": ByInterface(data=(8192, False)), "dE": ByInterface()}, InputError, "GPU"),
        ({"state": np.ones(8, bool)}, TypeError, "state is of another dtype, but must be int64"),
        ({"ids": np.ones(8, np.int32)}, TypeError, "ids is int32"),
    ],
)
def test_wrong_arrays(arrays, kind, message):
    tracker = Tracker(LATTICE)
    with pytest.raises(kind, match=message):
        tracker.track(Beam(**({"dt": np.zeros(8), "dE": np.zeros(8)} | arrays)))
    assert tracker.position == (0, 0)


def test_one_array_for_two_columns():
    both = np.zeros(8)
    with pytest.raises(InputError, match="dt and dE overlap"):
        Tracker(LATTICE).track(Beam(dt=both, dE=both))


@pytest.mark.parametrize("with_cupy", [True, False])
def test_to_the_gpu_and_back(with_cupy, monkeypatch):
    need_gpu(*["cupy"] * with_cupy)
    if not with_cupy:
        monkeypatch.setitem(sys.modules, "cupy", None)
    lattice = sps(*WAKE, KICK, {"type": "moments"}, EXACT_DRIFT)
    tracker, beam = start(lattice)
    home = beam.dt
    tracker.track(beam, 10)
    with pytest.raises(ZeroDivisionError), beam.on_gpu():
        tracker.track(beam, 80)
        assert tracker.device == "cuda:0"
        if with_cupy:
            beam.dt = beam.dt + 0
        raise ZeroDivisionError
    tracker.track(beam, 10)
    assert beam.dt is home
    assert tracker.records()["turn"].tolist() == list(range(100))
    assert_same(beam, tracked(lattice))


def test_function_on_the_gpu():
    need_gpu("cupy")

    def damp(beam, reference):
        beam.dE *= 0.999

    lattice = sps(*WAKE, damp, KICK, DRIFT)
    tracker, beam = start(lattice)
    with beam.on_gpu():
        tracker.track(beam)
    assert_same(beam, tracked(lattice))


SPIN = 'extern "C" __global__ void spin() { for (long t = clock64(); clock64() - t < 200000000;); }'


@pytest.mark.parametrize("wrap", [lambda array: array, ByDlpack])
def test_cupy_in_place_on_its_stream(wrap):
    """The particles arrive late on a stream of their own, and are read from it at once."""
    (cupy,) = need_gpu("cupy")
    tracker, host = start(LATTICE)
    with cupy.cuda.Stream(non_blocking=True):
        staged = cupy.asarray(np.stack([host.dt, host.dE]))
        both = cupy.zeros((2, len(host) + 1))[:, 1:]
        beam = Beam(dt=wrap(both[0]), dE=wrap(both[1]))
        tracker.track(beam, 0)
        cupy.RawKernel(SPIN, "spin")((1,), (1,), ())
        both[:] = staged
        tracker.track(beam)
        result = both.copy().get()
    assert_same(Beam(dt=result[0], dE=result[1]), tracked(LATTICE))


@pytest.mark.parametrize("wrap", [lambda array: array, ByDlpack])
def test_torch_in_place_on_its_stream(wrap):
    (torch,) = need_gpu("torch")
    tracker, host = start(LATTICE)
    with torch.cuda.stream(torch.cuda.Stream()):
        staged = torch.from_numpy(np.stack([host.dt, host.dE])).cuda()
        both = torch.zeros_like(staged)
        beam = Beam(dt=wrap(both[0]), dE=wrap(both[1]))
        tracker.track(beam, 0)
        torch.cuda._sleep(200_000_000)
        both.copy_(staged)
        tracker.track(beam)
        result = both.cpu().numpy()
    assert_same(Beam(dt=result[0], dE=result[1]), tracked(LATTICE))


def test_torch_on_the_host():
    torch = pytest.importorskip("torch")
    tracker, beam = start(LATTICE)
    tracker.track(Beam(dt=torch.from_numpy(beam.dt), dE=torch.from_numpy(beam.dE)))
    assert_same(beam, tracked(LATTICE))


def test_numba_on_two_streams():
    (cuda,) = need_gpu("numba.cuda")
    tracker, host = start(LATTICE)
    dt, dE = (cuda.to_device(values, cuda.stream()) for values in (host.dt, host.dE))
    tracker.track(Beam(dt=dt, dE=dE))
    assert_same(Beam(dt=dt.copy_to_host(), dE=dE.copy_to_host()), tracked(LATTICE))


def test_pycuda_in_its_own_context():
    driver, gpuarray = need_gpu("pycuda.driver", "pycuda.gpuarray")
    driver.init()
    context = driver.Device(0).make_context()
    try:
        tracker, host = start(LATTICE)
        beam = Beam(dt=gpuarray.to_gpu(host.dt), dE=gpuarray.to_gpu(host.dE))
        tracker.track(beam)
        result = Beam(dt=beam.dt.get(), dE=beam.dE.get())
        del tracker, beam
    finally:
        context.pop()
        context.detach()
    assert_same(result, tracked(LATTICE))


def test_pool_memory_from_a_new_thread():
    (cupy,) = need_gpu("cupy")
    tracker, host = start(LATTICE)
    with cupy.cuda.using_allocator(cupy.cuda.malloc_async):
        beam = Beam(dt=cupy.asarray(host.dt), dE=cupy.asarray(host.dE))
    thread = threading.Thread(target=tracker.track, args=(beam, 50))
    thread.start()
    thread.join()
    tracker.track(beam, 50)
    assert_same(Beam(dt=beam.dt.get(), dE=beam.dE.get()), tracked(LATTICE))


def test_gpu_refusals():
    (cupy,) = need_gpu("cupy")
    beam = Beam(dt=cupy.zeros(8), dE=cupy.zeros(8))
    with pytest.raises(InputError, match="not the tracker's device"):
        Tracker(LATTICE, device="cpu").track(beam)
    tracker = Tracker(LATTICE)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        tracker.track(beam, 0)
        stream.begin_capture()
        with pytest.raises(InputError, match="being captured"):
            tracker.track(beam)
        stream.end_capture()


def test_host_arrays_through_the_gpu():
    need_gpu()
    lattice = sps(KICK, DRIFT)
    assert_same(tracked(lattice, device="cuda"), tracked(lattice))
    with pytest.raises(kickdrift.InputError, match="is collective"):
        tracked(LATTICE, device="cuda")
