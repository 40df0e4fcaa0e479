"""Counts what a model costs, whole and at each cut."""

import math
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from .compression import BITS_PER_NUMBER
from .host import seeded
from .models import KEY
from .network import built, check_fit
from .own import blaming
from .resident import holds_indices
from .settings import Learning
from .tracing import blocks_of


@dataclass(frozen=True)
class BlockCosts:
    """Work and output are per sample. `untrained_bits` is the part of the size in buffers and frozen weights."""

    size_bits: float
    forward_flop: float
    backward_flop: float
    output_bits: float
    untrained_bits: float


def count_blocks(learning: Learning, whole: bool = False) -> list[BlockCosts]:
    """Count matrix products and convolutions, at two FLOP a multiply-add. The input needs no gradient.

    The bundled models are built without storage, so counting is quick whatever their size.
    """
    model, data = learning.model, learning.data
    indices = not data.normalize and holds_indices(data, data.samples()[0])
    shape = data.input_shape
    with torch.inference_mode(False), seeded(0), torch.device("meta") if model.bundled else nullcontext():
        module = built(model, data).float()
        inputs = torch.zeros(2, *shape, dtype=torch.int64 if indices else torch.float32)
        check_fit(module, inputs, data.classes)
        blocks = [module] if whole else blocks_of(module)
        module.eval()
        seen: set[int] = set()
        costs = []
        # The counter knows no fused attention or recurrence, so those are spelled out.
        with torch.enable_grad(), sdpa_kernel(SDPBackend.MATH), torch.backends.mkldnn.flags(False, allow_tf32=None):
            for number, block in enumerate(blocks, 1):
                with blaming(KEY, f"running block {number}", "each block must take one tensor and return one"):
                    inputs, cost = _count(block, inputs, seen)
                costs.append(cost)
    return costs


def _count(block: nn.Module, inputs: Tensor, seen: set[int]) -> tuple[Tensor, BlockCosts]:
    with FlopCounterMode(display=False) as forward:
        outputs = block(inputs.clone())
    with FlopCounterMode(display=False, custom_mapping={torch.ops.aten.convolution_backward: _conv_backward}) as back:
        if outputs.requires_grad:
            outputs.sum().backward()
    tensors = {id(t): t for t in block.state_dict(keep_vars=True).values() if id(t) not in seen}
    seen.update(tensors)
    size, untrained = (sum(t.numel() for t in tensors.values() if every or not t.requires_grad) for every in (1, 0))
    flop = forward.get_total_flops() / len(inputs), back.get_total_flops() / len(inputs)
    output_bits = BITS_PER_NUMBER * outputs[0].numel()
    costs = BlockCosts(BITS_PER_NUMBER * size, *flop, output_bits, BITS_PER_NUMBER * untrained)
    return outputs.detach().requires_grad_(outputs.requires_grad), costs


def _conv_backward(gradient: Any, inputs: Any, weight: Any, *rest: Any, **_: Any) -> int:
    """Each gradient costs one forward pass. torch's own formula overlooks groups, which inflates MobileNets."""
    transposed, wanted = rest[4], rest[7]
    positions = inputs if transposed else gradient
    return int(2 * positions[0] * math.prod(positions[2:]) * math.prod(weight) * sum(wanted[:2]))
