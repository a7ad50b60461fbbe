"""A second device, written in Python, that holds real values and refuses what a GPU refuses.

Registering it can't be undone, so it is for a process of its own.
"""

import detectron2.modeling  # noqa: F401 (it compiles functions, which needs torch's own constructors)
import torch
from torch.utils._device import _device_constructors
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("strict")
torch.strict.get_amp_supported_dtype = lambda: [torch.float16]
torch.__future__.set_swap_module_params_on_conversion(True)  # Tied weights stay tied.
DEVICE, CPU, aten = torch.device("strict:0"), torch.device("cpu"), torch.ops.aten
# The arguments that a GPU too takes from the CPU, by their places.
_MAY_BE_ON_CPU = {aten.copy_: (0, 1), aten._index_put_impl_: (1,)}
_MAY_BE_ON_CPU |= dict.fromkeys((aten.index, aten.index_put, aten.index_put_), (1,))


class Misplaced(RuntimeError):
    pass


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, held):
        with torch.inference_mode(held.is_inference()):
            layout = held.shape, held.stride(), held.storage_offset()
            tensor = cls._make_wrapper_subclass(cls, *layout, dtype=held.dtype, device=DEVICE)
        tensor.held = held
        return tensor

    def tolist(self):
        return self.held.tolist()

    def numpy(self, force=False):
        if not force:
            raise Misplaced("numpy can't read a tensor on the device")
        return self.held.numpy(force=True)

    def new_tensor(self, data, dtype=None):
        return torch.tensor(data, dtype=dtype or self.dtype, device=DEVICE)

    def __repr__(self):
        return f"OnDevice({self.held})"

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return _run(op, *args, **kwargs or {})


def _run(op, *args, **kwargs):
    if op is aten._pack_padded_sequence.default:  # Its sizes stay on the CPU.
        values, sizes = op(args[0].held, *args[1:])
        return OnDevice(values), sizes
    if op.has_kernel_for_dispatch_key(torch.DispatchKey.CompositeImplicitAutograd):
        return op.decompose(*args, **kwargs)  # Inference mode hands these over whole.
    free = _MAY_BE_ON_CPU.get(op.overloadpacket, ())
    bound = tree_leaves([[one for place, one in enumerate(args) if place not in free], kwargs])
    strays = [x for x in bound if torch.is_tensor(x) and x.is_cpu and x.dim()]
    if strays and not kwargs.get("device"):
        raise Misplaced(f"{op} got tensors on both devices")
    given = [one for one in tree_leaves([args, kwargs]) if torch.is_tensor(one)]
    written = {id(getattr(one, "held", one)): one for one in given if op._schema.is_mutable}
    leaves = kwargs.get("device") == CPU
    args, kwargs = tree_map(lambda one: getattr(one, "held", one), (args, kwargs))
    result = op(*args, **kwargs | ({"device": CPU} if kwargs.get("device") else {}))

    def wrap(one):
        if not torch.is_tensor(one) or leaves:
            return one
        if id(one) not in written:
            return OnDevice(one)
        wrapper = written[id(one)]
        if (wrapper.shape, wrapper.stride()) != (one.shape, one.stride()):  # As by `unsqueeze_`.
            with torch._C._DisableTorchDispatch():
                wrapper.data = OnDevice(one)
        return wrapper

    return tree_map(wrap, result)


def _lstm_cell(inputs, hiddens, cell, input_bias=0, hidden_bias=0):
    let_in, keep, candidate, let_out = (inputs + hiddens + input_bias + hidden_bias).chunk(4, 1)
    cell = keep.sigmoid() * cell + let_in.sigmoid() * candidate.tanh()
    return let_out.sigmoid() * cell.tanh(), cell, cell


def _set_data(weight, values):
    """torch's own setter takes no tensor of another class, as a GPU's never is."""
    if isinstance(values, OnDevice):
        torch.utils.swap_tensors(weight, torch.nn.Parameter(values, weight.requires_grad))
    else:
        torch.Tensor.data.__set__(weight, values)


def _by_way_of_the_cpu(make):
    """These constructors bypass Python's dispatch."""

    def made(data, *more, device=None, **options):
        if device is None or torch.device(device).type != DEVICE.type:
            return make(data, *more, device=device, **options)
        return make(data, *more, **options).to(DEVICE)

    return made


_device_constructors()  # `with torch.device(...)` must learn the real ones. It caches them.
torch.tensor, torch.as_tensor = map(_by_way_of_the_cpu, (torch.tensor, torch.as_tensor))
torch.nn.Parameter.data = property(torch.Tensor.data.__get__, _set_data)
# Calls that name the device but have no tensor on it, and the one kernel that a CPU lacks.
_any, _aten = torch.library.Library("_", "IMPL"), torch.library.Library("aten", "IMPL")
_any.fallback(_run, "PrivateUse1")
_aten.impl("_thnn_fused_lstm_cell", _lstm_cell, "AutogradPrivateUse1")
