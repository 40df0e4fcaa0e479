"""The paths in use while links fail and return. A change of one link touches only the paths that depend on it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from .topology import Path, Topology

Pair = tuple[int, int]  # a source and a target


class Detours:
    """A path that meets links which are `down` is sought again without them, and so on until it meets no new ones.

    It is then the best for as long as those stay down and its own links stay as they are, whatever the others do.
    """

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self._can_fail = {number for number, link in enumerate(topology.network.links) if link.outages}
        self.down: set[int] = set()
        self._usual: dict[Pair, Path] = {}
        self._present: dict[Pair, Path] = {}
        self._pairs_depending_on: defaultdict[int, set[Pair]] = defaultdict(set)

    def paths(self, sources: Sequence[int], target: int) -> list[Path]:
        """Return the present path from each source."""
        new = [source for source in sources if (source, target) not in self._present]
        unseen = [source for source in new if (source, target) not in self._usual]
        for source, path in zip(unseen, self._topology.paths(unseen, target), strict=True):
            self._usual[source, target] = path
        self._settle(new, target)
        return [self._present[source, target] for source in sources]

    def switch(self, links: Iterable[int]) -> set[Pair]:
        """Let links fail, or return if they had failed. Return the pairs whose path may change."""
        affected: set[Pair] = set()
        for link in links:
            self.down ^= {link}
            affected |= self._pairs_depending_on.pop(link, set())
        for pair in affected:
            self._present.pop(pair, None)
        return affected

    def _settle(self, sources: list[int], target: int) -> None:
        """Find the sources' present paths, from their usual ones."""
        searches = [(sources, [self._usual[source, target] for source in sources], frozenset[int]())]
        while searches:
            sources, paths, avoided = searches.pop()
            to_avoid: defaultdict[frozenset[int], list[int]] = defaultdict(list)
            for source, path in zip(sources, paths, strict=True):
                links = {hop // 2 for hop in path.hops} & self._can_fail
                met = (links & self.down) - avoided
                if met and not met <= self._topology.bridges:
                    to_avoid[avoided | (met - self._topology.bridges)].append(source)
                    continue
                self._present[source, target] = path
                for link in links | avoided:
                    self._pairs_depending_on[link].add((source, target))
            searches += [(some, self._topology.paths(some, target, more), more) for more, some in to_avoid.items()]
