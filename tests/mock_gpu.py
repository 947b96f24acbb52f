"""A device that computes on the CPU but keeps a GPU's rules, and notes where a real one would have to wait.

Registering it cannot be undone, so it runs in a process of its own: see test_devices.py.
"""

import traceback
from contextlib import contextmanager

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("mock")
torch.mock.get_amp_supported_dtype = lambda: [torch.bfloat16]
DEVICE, CPU, aten = torch.device("mock", 0), torch.device("cpu"), torch.ops.aten
_INDEXING = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}
_READS_BACK = {aten._local_scalar_dense, aten.nonzero, aten.bincount, aten.equal, aten._unique2, aten.masked_select}

waits: list[str] = []
"""Each place in the package where the host has read from the device, or written to it from unpinned memory."""


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        shell = cls._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=DEVICE
        )
        shell.held = held
        return shell

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _dispatch(operator, args, kwargs or {})

    def tolist(self):
        return self.cpu().tolist()


def _note_wait():
    ours = [frame for frame in traceback.extract_stack() if "cascade_style" in frame.filename]
    waits.extend(f"{frame.filename.rpartition('cascade_style')[2]}:{frame.lineno}" for frame in ours[-1:])


def _dispatch(operator, args, kwargs):
    tensors, kind = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)], operator.overloadpacket
    there = any(isinstance(x, OnDevice) for x in tensors)
    to_device = there if kwargs.get("device") is None else kwargs["device"].type == DEVICE.type
    if not (there or to_device):
        return operator(*args, **kwargs)
    strays = [x for x in tensors if x.ndim and not isinstance(x, OnDevice)]
    if kind in _INDEXING:
        assert isinstance(args[0], OnDevice), f"{operator}: the device's indices into the host's memory"
        assert not any(x.is_floating_point() for x in strays), f"{operator}: tensors on two devices"
    elif kind is not aten.copy_:
        assert not (there and strays), f"{operator}: tensors on two devices"
    masked = kind in _INDEXING and any(x.dtype == torch.bool for x in tensors[1:])
    if kind in _READS_BACK or strays or masked or not to_device:
        _note_wait()
    plain_args, plain_kwargs = tree_map_only(OnDevice, lambda x: x.held, (args, kwargs))
    out = operator(*plain_args, **plain_kwargs | ({"device": CPU} if "device" in kwargs else {}))
    if not to_device or (kind is aten.copy_ and not isinstance(args[0], OnDevice)):
        return out
    made = [x.dtype for x in tree_leaves(out) if isinstance(x, torch.Tensor)]
    # In newer torch, quantile itself ranks in float64 on every device but Apple's.
    in_quantile = torch.float64 in made and any(".quantile(" in frame.line for frame in traceback.extract_stack())
    assert in_quantile or torch.float64 not in made, f"{operator}: Apple's GPUs have no float64"
    out = tree_map_only(torch.Tensor, OnDevice, out)
    return return_and_correct_aliasing(operator, args, kwargs, out) if there else out


class _Factories(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return _dispatch(operator, args, kwargs or {})


# torch.tensor() passes modes by, and calls these two.
@torch.library.impl("aten::empty_strided", "privateuseone")
def _empty(size, stride, *, dtype=None, **_):
    return OnDevice(torch.empty_strided(size, stride, dtype=dtype))


@torch.library.impl("aten::_copy_from", "privateuseone")
def _upload(source, target, non_blocking=False):
    _note_wait()
    target.held.copy_(source)
    return target


@contextmanager
def plugged_in():
    with _Factories(), torch.autograd.set_multithreading_enabled(False):
        yield
