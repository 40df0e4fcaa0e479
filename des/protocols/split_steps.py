"""A device's turn in split learning, step by step."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.batching import Batching
from ..program import Repeat, Steps, TrainingLoop
from ..system.workload import SplitCosts

if TYPE_CHECKING:
    from ..runtime.federation import Federation
    from ..work.turns import Turn


class _Amounts(NamedTuple):
    """The costs of a turn as numbers: each is one for all devices, or one for each. Work is for one sample."""

    download_bits: Floats | float
    upload_bits: Floats | float
    forward_work: Floats | float
    backward_work: Floats | float
    server_work: Floats | float
    activation_bits_per_batch: Floats | float
    activation_bits_per_sample: Floats | float
    gradient_bits_per_batch: Floats | float
    gradient_bits_per_sample: Floats | float
    backward_passes: Floats | float  # in a batch: 1, or 0 for a frozen half

    @staticmethod
    def of(costs: SplitCosts) -> "_Amounts":
        costs = costs.with_extras()
        assert costs.client_size_bits is not None
        assert costs.client_forward and costs.client_backward and costs.server_work
        activations, gradients = costs.traffic()
        return _Amounts(
            costs.client_size_bits,
            costs.upload_bits,
            costs.client_forward.value,
            costs.client_backward.value,
            costs.server_work.value,
            activations.per_batch,
            activations.per_sample,
            gradients.per_batch,
            gradients.per_sample,
            float(not costs.client_frozen),
        )


class SplitTurns:
    """Makes the turns of devices with these servers: one for all, or one for each. All `costs` have the same units."""

    def __init__(
        self,
        federation: "Federation",
        costs: Sequence[SplitCosts],
        main_servers: Ints | int,
        fed_servers: Ints | int,
        one_batch_at_a_time: bool,
    ) -> None:
        self._federation = federation
        self._amounts = np.array([_Amounts.of(each) for each in costs])
        forward_unit, backward_unit = costs[0].client_units
        transport = federation.transport
        self._to_server = transport.uplink(main_servers)
        self._from_server = transport.downlink(main_servers, common=False)
        self._forward_processors = transport.processors(forward_unit)
        self._backward_processors = transport.processors(backward_unit)
        self._server_cores = transport.cores(main_servers, costs[0].server_unit)
        self._queue = transport.queue(main_servers) if one_batch_at_a_time else None
        self._from_fed_server = transport.downlink(fed_servers)
        self._to_fed_server = transport.uplink(fed_servers)

    def turn(self, choices: Ints | int) -> "Turn":
        return self._federation.turn(self.steps(choices))

    def steps(self, choices: Ints | int) -> Steps:
        """A device downloads its half, trains it batch by batch with the main server, and uploads it.

        `choices` has the position among the costs of every device's cut.
        """
        federation = self._federation
        amounts = _Amounts(*self._amounts[choices].T)

        def made_for(batching: Batching, samples: Ints) -> Repeat:
            epoch = [Repeat(each.times, self._mini_batch(amounts, each.size)) for each in batching.cut(samples)]
            return Repeat(batching.epochs, epoch)

        download = self._from_fed_server.steps("download", amounts.download_bits)
        training = TrainingLoop(**vars(made_for(federation.system.batching, federation.samples)), made_for=made_for)
        upload = self._to_fed_server.steps("upload", amounts.upload_bits)
        return [*download, training, *upload]

    def _mini_batch(self, amounts: _Amounts, samples: Ints) -> Steps:
        activation_bits = amounts.activation_bits_per_batch + amounts.activation_bits_per_sample * samples
        gradient_bits = amounts.gradient_bits_per_batch + amounts.gradient_bits_per_sample * samples
        waiting = self._queue.steps("queue", samples=samples) if self._queue else []
        forward = [
            *self._forward_processors.steps("forward", amounts.forward_work * samples, samples),
            *self._to_server.steps("activations", activation_bits, samples, connects=False),
            *waiting,
            *self._server_cores.steps("server", amounts.server_work * samples, samples),
        ]
        backward = [
            *self._from_server.steps("gradients", gradient_bits, samples, connects=False),
            *self._backward_processors.steps("backward", amounts.backward_work * samples, samples),
        ]
        passes = np.asarray(amounts.backward_passes, np.int64)
        if np.count_nonzero(passes) == passes.size:
            return forward + backward
        return [*forward, Repeat(passes, backward)] if passes.any() else forward
