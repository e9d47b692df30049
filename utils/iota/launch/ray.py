"""Roles on a Ray cluster. An actor holds the place, and runs the role as a process of its own."""

import contextlib
import logging
import os
import socket
import sysconfig
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

# Under `uv run`, Ray would send its workers the working directory, and start them through uv.
os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"

import ray
from ray.exceptions import RayActorError, RayError
from ray.util.placement_group import PlacementGroup
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from utils.errors import InputError, cause_of, describe
from utils.iota.launch.contract import STOPPED, Ending, Job, News, Order
from utils.iota.launch.local import RoleProcess
from utils.log import log

_SECONDS_TO_RESERVE, _SECONDS_TO_CONNECT = 3.0, 10.0
# Ray would kill the role as its actor ends. Left alone, the role notices, saves and leaves.
_RUNTIME = {"env_vars": {"RAY_kill_child_processes_on_worker_exit": "false"}}


class RayEngine:
    def __init__(self) -> None:
        _require_an_answer(os.environ.get("RAY_ADDRESS", ""))
        # Ray puts the working directory on its workers' path, where a utils.py would hide ours.
        with contextlib.chdir(sysconfig.get_path("scripts")):
            try:
                ray.init("auto", logging_level=logging.ERROR, runtime_env=_RUNTIME)
            except (ConnectionError, RuntimeError, ValueError) as error:
                cause = str(error).partition("\n")[0].partition(". ")[0]
                raise InputError(
                    f"--engine ray: {cause}; it needs a cluster, from `ray start --head` "
                    "or in RAY_ADDRESS, and that cluster's RAY_AUTH_TOKEN"
                ) from None

    def start(self, name: str, order: Callable[[], Order]) -> Job:
        return _RayJob(name, order)

    def close(self) -> None:
        ray.shutdown()


def _require_an_answer(address: str) -> None:
    """Ray would go on trying a wrong address for many minutes."""
    if set("@?") & set(address):
        raise InputError("RAY_ADDRESS should be HOST:PORT; put the token in RAY_AUTH_TOKEN")
    try:
        parts = urlsplit(f"//{address.rpartition('://')[2]}")
        if parts.port is not None:
            socket.create_connection((parts.hostname, parts.port), _SECONDS_TO_CONNECT).close()
    except ValueError:
        raise InputError("RAY_ADDRESS should be HOST:PORT") from None
    except OSError as error:
        raise InputError(f"RAY_ADDRESS={address}: {cause_of(error)}") from None


class _Place:
    """The actor. It ends with the launcher, and the role with it."""

    def host(self) -> str:
        return socket.gethostname()

    def start(self, order: Order) -> News:
        try:
            self._process = RoleProcess(order)
        except OSError as error:
            line = f"error: on {self.host()}, {describe(error)}; every node must share this folder"
            return [line], Ending("refused", "could not start")
        return [], None

    def poll(self, stop: bool) -> News:
        if stop:
            self._process.stop()
        return self._process.poll()


_PLACE: Any = ray.remote(_Place)


class _RayJob:
    """Has one call to its actor under way at a time: `host`, then `start`, then `poll`."""

    _call: "ray.ObjectRef[Any]"

    def __init__(self, name: str, order: Callable[[], Order]) -> None:
        self._name, self._order = name, order
        self._host, self._stopping = "", False
        self._asked, self._gpus, cpus = time.monotonic(), int(order().needs_gpu), order().threads
        # Unlike an actor, a group tells a full cluster from a node that is slow to start Python.
        group = ray.util.placement_group([{"CPU": cpus, "GPU": self._gpus}])
        self._group: PlacementGroup | None = group
        self._place(cpus, PlacementGroupSchedulingStrategy(group))

    def poll(self) -> News:
        if self._stopping and not self._host:
            return self._ended([], Ending.of(STOPPED, 0))
        if not ray.wait([self._call], timeout=0)[0]:
            self._settle_for_less()
            return [], None
        try:
            answer: Any = ray.get(self._call)
        except RayError as error:
            return self._lost(error)
        if not self._host:
            self._host, self._call = answer, self._actor.start.remote(self._order())
            log.info(f"{self._name} runs on {self._host}")
            return [], None
        lines, ending = answer
        if ending:
            return self._ended(lines, ending)
        self._call = self._actor.poll.remote(self._stopping)
        return lines, None

    def stop(self) -> None:
        self._stopping = True

    def kill(self) -> None:
        ray.kill(self._actor)
        if self._group:
            ray.util.remove_placement_group(self._group)
            self._group = None

    def _place(self, cpus: int, strategy: object) -> None:
        options = _PLACE.options(num_cpus=cpus, num_gpus=self._gpus, scheduling_strategy=strategy)
        self._actor = options.remote()
        self._call = self._actor.host.remote()

    def _settle_for_less(self) -> None:
        """A cluster that has lost a node may have no CPU to spare, and the run must go on."""
        if self._host or not self._group or time.monotonic() - self._asked < _SECONDS_TO_RESERVE:
            return
        if ray.util.placement_group_table(self._group)["state"] != "CREATED":
            what = "waits for a GPU" if self._gpus else "finds no free CPU, and shares one"
            log.info(f"{self._name} {what}")
            self.kill()
            self._place(0, "SPREAD")

    def _lost(self, error: RayError) -> News:
        if self._host:
            return self._ended([], Ending("killed", f"was lost on {self._host}"))
        if isinstance(error, RayActorError) and not error.actor_init_failed:
            return self._ended([], Ending("evicted", "was sent to a node that is gone"))
        # As when this package is not installed on the node.
        return self._ended(str(error).splitlines(), Ending("crashed", "could not be placed"))

    def _ended(self, lines: list[str], ending: Ending) -> News:
        self.kill()
        # A machine that is shut down stops its processes first.
        return lines, replace(ending, cause="evicted") if ending.cause == "stopped" else ending
