"""Tracks a cluster's free slots, and which nodes can use which builds."""

import threading
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from bisect_tool import cancellation
from bisect_tool.engine.tasks import Slot
from bisect_tool.engine.worker import Holdings
from bisect_tool.environments.builds.builder import NotFetchedError
from bisect_tool.errors import CannotRunError


class Seat(NamedTuple):
    node: str
    slot: Slot


class Seats:
    def __init__(self, seats: Iterable[Seat]) -> None:
        self._all = list(seats)
        self._free = list(self._all)
        self._changed = threading.Condition()

    def __len__(self) -> int:
        return len(self._all)

    @property
    def nodes(self) -> set[str]:
        with self._changed:
            return {seat.node for seat in self._all}

    def take(self, choose: Callable[[set[str]], set[str]]) -> Seat:
        """Waits for a free seat, and takes it. `choose` picks the acceptable nodes from those that are not lost."""
        with self._changed:
            while self._all:
                cancellation.raise_if_cancelled()
                chosen = choose(self.nodes)
                # Last in, first out: timings run alone, and so stay on one node.
                for seat in reversed(self._free):
                    if seat.node in chosen:
                        self._free.remove(seat)
                        return seat
                self._changed.wait(cancellation.POLL_SECONDS)
        raise CannotRunError("every worker of the cluster was lost; run the same command again to go on")

    def give_back(self, seat: Seat) -> None:
        with self._changed:
            if seat in self._all:
                self._free.append(seat)
                self._changed.notify_all()

    def lose(self, node: str) -> None:
        with self._changed:
            self._all = [seat for seat in self._all if seat.node != node]
            self._free = [seat for seat in self._free if seat.node != node]


class BuildLocations:
    """Tracks builds with --share. A build that cannot be fetched from the store is checked on a node that has it."""

    def __init__(self) -> None:
        self._holdings: Mapping[str, Holdings] = {}
        self._unfetchable: set[str] = set()

    def update(self, holdings: Mapping[str, Holdings]) -> set[str]:
        """Stores each node's holdings, and returns the ids of the builds that some node can use."""
        self._holdings = holdings
        return {id for held in holdings.values() for id in self._usable(held)}

    def made(self, id: str) -> None:
        self._unfetchable.discard(id)

    def not_fetched(self, id: str, node: str) -> None:
        self._unfetchable.add(id)
        if node in self._holdings:
            self._holdings[node].cached.discard(id)

    def nodes_for(self, id: str, nodes: set[str]) -> set[str]:
        able = {node for node, held in self._holdings.items() if node in nodes and id in self._usable(held)}
        if not able:
            raise NotFetchedError("a build is neither in the store nor in any node's cache")
        return able

    def _usable(self, held: Holdings) -> set[str]:
        return held.cached | (held.shared - self._unfetchable)
