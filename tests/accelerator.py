"""A stand-in for a GPU, which counts each time that the host would wait for it.

Its tensors claim torch's meta device and keep their values on the CPU. As on a GPU, they do not
mix with CPU tensors.
"""

from collections import Counter
from functools import partial

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten
PRODUCTS = {aten.mm, aten.bmm, aten.mv, aten.dot, aten.addmm, aten.baddbmm}
# The host needs their value, or the shape of their result.
BLOCKING = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal}
INDEXING = {aten.index, aten.index_put, aten.index_put_}


class Remote(torch.Tensor):
    """A tensor on the accelerator."""

    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        tensor = cls._make_wrapper_subclass(
            cls, values.shape, dtype=values.dtype, device="meta", **layout
        )
        tensor.values_on_cpu = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        raise RuntimeError("Remote tensors work only inside an Accelerator.")

    def numpy(self, force=False):
        assert force
        return self.detach().cpu().numpy()


class Accelerator(TorchDispatchMode):
    """Runs the operations on `Remote` tensors.

    ``rounding`` is "tf32" for float32 products whose operands keep ten bits, or "serial" for ones
    that add their terms one after another, where the CPU's would add them in blocks.
    """

    def __init__(self, rounding=None):
        super().__init__()
        self.rounding, self.waits, self.products = rounding, Counter(), 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs, operation = dict(kwargs or {}), function.overloadpacket
        tensors = [own for own in tree_leaves((args, kwargs)) if isinstance(own, torch.Tensor)]
        is_here = any(isinstance(own, Remote) for own in tensors)
        stays = kwargs["device"].type == "meta" if kwargs.get("device") else is_here
        if not (is_here or stays):
            return function(*args, **kwargs)
        if operation is aten._to_copy and is_here != stays:
            self.waits["to the device" if stays else "to the host"] += 1
        elif any(own.ndim and not isinstance(own, Remote) for own in tensors):
            raise RuntimeError(f"{function} was given tensors on two devices.")
        has_mask = operation in INDEXING and any(own.dtype == torch.bool for own in tensors)
        if operation in BLOCKING or has_mask:
            self.waits["for a value"] += 1
        if "device" in kwargs:
            kwargs["device"] = torch.device("cpu")
        args, kwargs = tree_map_only(Remote, lambda own: own.values_on_cpu, (args, kwargs))
        if operation in PRODUCTS:
            self.products += 1
            if self.rounding and args[0].dtype == torch.float32:
                function = partial(ROUNDINGS[self.rounding], function)
        result = function(*args, **kwargs)
        return tree_map_only(torch.Tensor, Remote, result) if stays else result


def in_ten_bits(product, *operands):
    return product(
        *(((own.view(torch.int32) + 2**12) & -(2**13)).view(own.dtype) for own in operands)
    )


def serially(product, left, right):
    if right.ndim == 1:
        return serially(product, left, right[:, None])[..., 0]
    total = torch.zeros(left.shape[:-1] + right.shape[-1:])
    for k in range(left.shape[-1]):
        total += left[..., k, None] * right[..., k : k + 1, :]
    return total


ROUNDINGS = {"tf32": in_ten_bits, "serial": serially}
