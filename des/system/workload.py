"""What training costs: bits to move and work to do."""

from collections.abc import Iterable
from functools import cache
from typing import Annotated

from pydantic import BeforeValidator

from ...core.batching import MOST_IN_A_TURN, Batching
from ...core.errors import Mistake
from ...core.params import Params, run_checks, setting
from ...core.readers import Bits, Count, Switch, Whole, Work
from ...core.units import Kind, Measure
from ...games.split.costs import Payload

DEFAULT_BATCH = 32
_PER_BATCH = {"activation_size_bits": "activation_per_batch_bits", "gradient_size_bits": "gradient_per_batch_bits"}
_EXTRAS = ("extra_download_size_bits", "extra_upload_size_bits")
_MEMORY = ("client_memory_bits", "client_memory_per_sample_bits")
_OF_BACKWARD_PASS = ("client_backward", "gradient_size_bits", "gradient_per_batch_bits")


class SplitCosts(Params):
    """The costs of a model at one cut."""

    client_size_bits: Bits | None = setting(None, about="The size of the client's half, less frozen weights.")
    update_size_bits: Bits | None = setting(None, about="The size of its upload. Default: `client_size`.")
    extra_download_size_bits: Bits | None = setting(None, about="What `learning.algorithm` adds to each download.")
    extra_upload_size_bits: Bits | None = setting(None, about="What it adds to each upload. It is never compressed.")
    client_forward: Work | None = setting(None, about="The client's forward pass, per sample.")
    client_backward: Work | None = setting(None, about="The client's backward pass, per sample.")
    server_work: Work | None = setting(None, about="The server's forward and backward pass, per sample.")
    activation_size_bits: Bits | None = setting(None, about="The smashed data, per sample.")
    gradient_size_bits: Bits | None = setting(None, about="The gradient of the smashed data, per sample.")
    activation_per_batch_bits: Bits | None = setting(None, about="In place of `activation_size`: a fixed size.")
    gradient_per_batch_bits: Bits | None = setting(None, about="In place of `gradient_size`: a fixed size.")
    client_frozen: Switch | None = setting(
        None, about="Nothing in the client's half trains, so it gets no gradient and makes no backward pass."
    )
    client_memory_bits: Bits | None = setting(None, about="What training the client's half takes at any batch.")
    client_memory_per_sample_bits: Bits | None = setting(None, about="What each sample of a batch adds. Default: none.")

    def conflicts(self) -> Iterable[Mistake]:
        for name in _OF_BACKWARD_PASS:
            cost = getattr(self, name)
            if self.client_frozen and (cost.value if isinstance(cost, Measure) else cost):
                yield Mistake((self.key(name),), "has no effect, as a frozen half gets no gradient; remove it")
        for per_sample, per_batch in _PER_BATCH.items():
            if getattr(self, per_sample) is not None and getattr(self, per_batch) is not None:
                yield Mistake((self.key(per_batch),), f"replaces `{self.key(per_sample)}`; keep one of them")

    def over(self, base: "SplitCosts") -> "SplitCosts":
        """Return these costs, with whatever they leave out taken from `base`."""
        given = {name: vars(self)[name] for name in self.__pydantic_fields__ if vars(self)[name] is not None}
        for alternatives in _PER_BATCH.items():
            if given.keys() & alternatives:  # either one clears the other in `base`
                given = dict.fromkeys(alternatives) | given
        return base.model_copy(update=given)

    @property
    def has_backward_pass(self) -> bool:
        """Whether these costs say that a gradient comes back."""
        is_given = any(getattr(self, name) is not None for name in _OF_BACKWARD_PASS)
        return is_given if self.client_frozen is None else not self.client_frozen

    def as_played(self) -> "SplitCosts":
        """Return these costs with the zeros that a frozen half implies."""
        if not self.client_frozen:
            return self
        zeros = {
            "client_size_bits": self.client_size_bits or 0.0,
            "client_backward": Measure(0.0, _unit_of(self.client_forward)),
            "gradient_size_bits": 0.0,
            "gradient_per_batch_bits": None,
        }
        return self.model_copy(update=zeros)

    def left_out(self) -> list[str]:
        """Return the keys that a split run needs and that are not given."""
        optional = (*_PER_BATCH.values(), "update_size_bits", "client_frozen", *_EXTRAS, *_MEMORY)
        missing = [name for name, value in self if value is None and name not in optional]
        return [self.key(name) for name in missing if getattr(self, _PER_BATCH.get(name, name)) is None]

    @property
    def upload_bits(self) -> float:
        return (self.client_size_bits if self.update_size_bits is None else self.update_size_bits) or 0.0

    def with_extras(self) -> "SplitCosts":
        """Return the costs with what an algorithm sends beside the model counted into the two sizes."""
        return self.model_copy(update=_sizes_with_extras(self, "client_size_bits"))

    def traffic(self) -> tuple[Payload, Payload]:
        """Return the sizes of the activations and of their gradients."""
        activations = Payload(self.activation_size_bits or 0.0, self.activation_per_batch_bits or 0.0)
        gradients = Payload(self.gradient_size_bits or 0.0, self.gradient_per_batch_bits or 0.0)
        return activations, gradients

    @property
    def client_units(self) -> tuple[Kind, Kind]:
        """The units of the forward and the backward pass."""
        return _unit_of(self.client_forward), _unit_of(self.client_backward)

    @property
    def server_unit(self) -> Kind:
        return _unit_of(self.server_work)


def _sizes_with_extras(costs: "SplitCosts | Workload", model_size: str) -> dict[str, float]:
    if not (costs.extra_download_size_bits or costs.extra_upload_size_bits):
        return {}
    return {
        model_size: (getattr(costs, model_size) or 0.0) + (costs.extra_download_size_bits or 0.0),
        "update_size_bits": costs.upload_bits + (costs.extra_upload_size_bits or 0.0),
    }


def _unit_of(work: Measure | None) -> Kind:
    return work.kind if work else Kind.FLOP  # what is left out is counted, in FLOP


def _digits_as_number(key: object) -> object:
    return int(key) if isinstance(key, str) and key.isdecimal() else key  # keys in JSON and `--set` are text


class Workload(Params):
    """Costs that are left out are counted from `learning.model`."""

    model_size_bits: Bits | None = setting(None, about="The size of the model, less frozen weights.")
    update_size_bits: Bits | None = setting(None, about="The size of a whole model's upload. Default: `model_size`.")
    extra_download_size_bits: Bits | None = setting(None, about="What `learning.algorithm` adds to each download.")
    extra_upload_size_bits: Bits | None = setting(None, about="What it adds to each upload. It is never compressed.")
    send_frozen: Switch = setting(False, about="Devices lack the frozen weights, and each downloads them once.")
    frozen_size_bits: Bits | None = setting(None, about="Their size; in split learning, in the client's half.")
    work_per_sample: Work | None = setting(None, about="The forward and backward pass, in FLOP or cycles.")
    memory_bits: Bits | None = setting(None, about="What training takes of a device's `memory` at any batch.")
    memory_per_sample_bits: Bits | None = setting(None, about="What each sample of a batch adds. Default: none.")
    batch: Count | None = setting(None, about=f"Samples in a mini-batch. Default: {DEFAULT_BATCH}.")
    batches: Count | None = setting(None, about="In place of `batch`: cut an epoch into this many, evenly.")
    epochs: Annotated[int, Whole(1, MOST_IN_A_TURN)] = setting(1, about="Passes over its samples that a device makes.")
    steps: Annotated[int, Whole(1, MOST_IN_A_TURN)] | None = setting(
        None, about="In place of `epochs`: the mini-batches of a turn. Each is full."
    )
    split: SplitCosts | None = setting(None, about="The costs of split learning, whatever the cut.")
    cuts: dict[Annotated[Count, BeforeValidator(_digits_as_number)], SplitCosts] | None = setting(
        None, about="The costs of split learning at each cut, for whatever `split` leaves out."
    )

    def conflicts(self) -> Iterable[Mistake]:
        return run_checks(self._check_batching)

    def _check_batching(self) -> Iterable[Mistake]:
        if self.batch and self.batches:
            yield Mistake(("batches",), "replaces `batch`; keep one of them")
        if self.steps and self.epochs != 1:
            yield Mistake(("steps",), "replaces `epochs`; keep one of them")

    @property
    def upload_bits(self) -> float:
        return (self.model_size_bits if self.update_size_bits is None else self.update_size_bits) or 0.0

    @property
    def edge_upload_bits(self) -> float:
        """What an edge sends to the cloud: the whole model, and what an algorithm adds to an upload."""
        return (self.model_size_bits or 0.0) + (self.extra_upload_size_bits or 0.0)

    def with_extras(self) -> "Workload":
        """Return the workload with what an algorithm sends beside the model counted into the two sizes."""
        return self.model_copy(update=_sizes_with_extras(self, "model_size_bits"))

    @property
    def batching(self) -> Batching:
        """The mini-batches of a device whose group has no `epochs` or `steps`. `System.batching` has everyone's."""
        size = None if self.batches else self.batch or DEFAULT_BATCH
        return Batching(self.epochs, size, self.batches, self.steps or 0)

    def split_at(self, cut: int | None, base: SplitCosts | None = None) -> SplitCosts:
        """Return the costs at a cut: `split` over `cuts` over `base`."""
        costs = base or _no_costs()
        if self.cuts and cut in self.cuts:
            costs = self.cuts[cut].over(costs)
        if self.split:
            costs = self.split.over(costs)
        return costs.as_played()


@cache
def _no_costs() -> SplitCosts:
    return SplitCosts()
