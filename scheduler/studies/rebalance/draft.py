"""A plan in the making. Its arithmetic proposes destinations, and the engine judges every move."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from scheduler.engine.scheduler import Scheduler
from scheduler.engine.server_actions import swap
from scheduler.engine.targeting import TargetedMover
from scheduler.model.catalog import key_of
from scheduler.model.journal import Indices
from scheduler.model.providers import Demand
from scheduler.model.server import Server
from scheduler.studies.utilisation.supply import Table

DISTRICT = 2048  # a server looks at about this many hosts at most, so that time grows in step with the cloud


class Step(NamedTuple):
    server: int
    to: int
    moved: Server


class Draft:
    """Works on the scheduler's own cloud, so give it a fork. Servers and hosts are known by their positions.

    `room` has a row for each resource class, then one for each limit that a goal adds, and a column for each host.
    `need` has a row for each server.
    """

    def __init__(self, scheduler: Scheduler, max_moves: int | None) -> None:
        self.cloud = cloud = scheduler.cloud
        self.mover = TargetedMover(scheduler)
        self.servers = list(cloud.servers)
        self.budget = len(self.servers) if max_moves is None else max_moves
        self.steps: list[Step] = []
        self.questions = 0  # measures effort in a way that repeats from run to run
        self.home = [cloud.host(server.host).index for server in self.servers]
        self.residents: list[list[int]] = [[] for _ in cloud.hosts]  # before any move
        for server, host in enumerate(self.home):
            self.residents[host].append(server)
        self.may_move = self._movable()  # and has not yet
        self.is_open = np.ones(len(cloud.hosts), bool)
        self.arrivals = np.zeros(len(cloud.hosts), int)

        owners = [[host, *host.children] for host in cloud.hosts]
        self.classes = sorted({name for providers in owners for each in providers for name in each.capacity})
        self.capacity = self._table(
            [item for each in providers for item in each.capacity.items()] for providers in owners
        ).T
        self.room = self._table(
            [item for each in providers for item in each.free.items()] for providers in owners
        ).T.copy()
        rows: dict[Demand, int] = {}
        row_of = [rows.setdefault(_held_by(server), len(rows)) for server in self.servers]
        self.need = self._table(rows)[row_of]
        # The room that a host must have. Placement does not mind that a class which is not asked for is over-full.
        self.wanted = np.where(self.need > 0, self.need, -np.inf)
        self.scale = self._scale()
        self._districts: dict[int, list[Indices]] = {}

    def amounts(self, demand: Demand) -> Table:
        row: Table = self._table([demand])[0]
        return row

    def add_limits(self, room: Table, need: Table, scale: Table) -> None:
        self.room, self.need = np.vstack([self.room, room]), np.hstack([self.need, need])
        self.wanted, self.scale = np.hstack([self.wanted, need]), np.hstack([self.scale, scale])

    def nearby(self, server: int, everywhere: bool = False) -> Indices:
        """The hosts that its rules allow, or a fair sample of them if they are very many."""
        hosts = self.mover.allowed(self.servers[server].request)
        if everywhere or len(hosts) <= DISTRICT:
            return hosts
        if id(hosts) not in self._districts:
            count = 1 << (len(hosts) // DISTRICT).bit_length()
            self._districts[id(hosts)] = [hosts[self._lots[hosts] % count == at] for at in range(count)]
        districts = self._districts[id(hosts)]
        return districts[self._lots.item(self.home[server]) % len(districts)]

    def move(self, server: int, hosts: Indices) -> bool:
        """To the first of these hosts that the engine accepts."""
        old = self.servers[server]
        if len(self.steps) >= self.budget or not (moved := self.mover.to_first_of(old, hosts)):
            return False
        swap(self.cloud, old, moved)
        self.steps.append(step := Step(server, self.cloud.host(moved.host).index, moved))
        self._enter(step, 1)
        return True

    def undo(self, keep: int = 0) -> None:
        while len(self.steps) > keep:
            step = self.steps.pop()
            swap(self.cloud, step.moved, self.servers[step.server])
            self._enter(step, -1)

    def restore(self, steps: list[Step], keep: int = 0) -> None:
        """Go back to an earlier plan, which the engine has judged already. `steps` are those after the first `keep`."""
        self.undo(keep)
        for step in steps:
            swap(self.cloud, self.servers[step.server], step.moved)
            self.steps.append(step)
            self._enter(step, 1)

    def enact(self, moves: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Make these moves, putting off each one that must wait for another. Returns those that never could be made."""
        limits = slice(len(self.classes), None)  # which the engine knows nothing of

        def made(server: int, to: int) -> bool:
            return not (self.room[limits, to] < self.need[server, limits]).any() and self.move(server, np.array([to]))

        while len(waiting := [move for move in moves if not made(*move)]) < len(moves):
            moves = waiting
        return waiting

    def _enter(self, step: Step, sign: int) -> None:
        need = sign * self.need[step.server]
        self.room[:, self.home[step.server]] += need
        self.room[:, step.to] -= need
        self.arrivals[step.to] += sign
        self.may_move[step.server] = sign < 0

    def _movable(self) -> list[bool]:
        """Nova migrates only from a host that is up, and never parts a server from its whole affinity group."""
        groups = [
            key_of(group) if (group := server.request.group) and group.policy == "affinity" else None
            for server in self.servers
        ]
        spread = Counter(group for group, _ in set(zip(groups, self.home, strict=True)))
        is_up = [not host.profile.down for host in self.cloud.hosts]
        return [is_up[host] and (not group or spread[group] > 1) for group, host in zip(groups, self.home, strict=True)]

    def _scale(self) -> Table:
        """Makes classes comparable: a usual host's amount counts for as much as the class is in demand."""
        total = self.capacity.sum(1).clip(1)
        scarcity = self.need.sum(0) / total
        scale: Table = (scarcity / (scarcity.max(initial=0) or 1)) ** 2 * np.count_nonzero(self.capacity, 1) / total
        return scale + 1e-12

    def _table(self, rows: Iterable[Iterable[tuple[str, int]]]) -> Table:
        table = []
        for amounts in rows:
            row = dict.fromkeys(self.classes, 0)
            for name, amount in amounts:
                if name in row:
                    row[name] += amount
            table.append([*row.values()])
        return np.array(table, float).reshape(len(table), len(self.classes))

    @cached_property
    def _lots(self) -> Indices:
        return np.random.default_rng(0).permutation(len(self.cloud.hosts))


def _held_by(server: Server) -> Demand:
    footprint = server.footprint
    if not footprint.shares:
        return footprint.demand
    return (*footprint.demand, *((share.resource_class, share.amount) for share in footprint.shares))
