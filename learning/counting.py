"""Counts what a model costs, whole and at each cut."""

from dataclasses import dataclass

import torch
from torch.utils.flop_counter import FlopCounterMode

from .settings import Learning

BITS_PER_NUMBER = 32


@dataclass(frozen=True)
class BlockCosts:
    """Work and output are per sample."""

    size_bits: float
    forward_flop: float
    backward_flop: float
    output_bits: float


def count_blocks(learning: Learning) -> list[BlockCosts]:
    """Count matrix products and convolutions, at two FLOP a multiply-add. The input needs no gradient.

    The model is built without storage, so counting is quick whatever its size.
    """
    costs = []
    with torch.device("meta"), torch.enable_grad():
        inputs = torch.zeros(1, *learning.data.shape)
        for block in learning.model.build(learning.data.shape, learning.data.classes).eval():
            with FlopCounterMode(display=False) as forward:
                outputs = block(inputs)
            with FlopCounterMode(display=False) as backward:
                outputs.sum().backward()
            size = sum(tensor.numel() for tensor in block.state_dict().values())
            flop = forward.get_total_flops(), backward.get_total_flops()
            costs.append(BlockCosts(BITS_PER_NUMBER * size, *flop, BITS_PER_NUMBER * outputs.numel()))
            inputs = outputs.detach().requires_grad_()
    return costs
