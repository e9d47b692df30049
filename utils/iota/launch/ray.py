"""Runs roles on a Ray cluster. A Ray actor reserves resources, and runs the role as a process."""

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
from utils.iota.launch.contract import (
    COULD_NOT_START,
    STOPPED,
    Cause,
    Ending,
    Job,
    JobOutput,
    RoleSpec,
)
from utils.iota.launch.local import RoleProcess
from utils.log import log

_SECONDS_TO_RESERVE = 3.0
_SECONDS_TO_CONNECT = 10.0
# Ray would kill the role as its actor ends. Left alone, the role notices, saves and leaves.
_RUNTIME = {"env_vars": {"RAY_kill_child_processes_on_worker_exit": "false"}}


class RayEngine:
    """Joins a running Ray cluster, and starts each role on one of its nodes."""

    def __init__(self) -> None:
        _require_reachable(os.environ.get("RAY_ADDRESS", ""))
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

    def start(self, name: str, spec: Callable[[], RoleSpec]) -> Job:
        return _RayJob(name, spec)

    def room_for(self, threads: int, needs_gpu: bool) -> int:
        """Return how many such processes the cluster's nodes have CPUs and GPUs for."""
        count = 0
        for node in ray.nodes():  # type: ignore[no-untyped-call]
            resources = node["Resources"] if node["Alive"] else {}
            by_cpus = int(resources.get("CPU", 0)) // threads
            count += min(by_cpus, int(resources.get("GPU", 0))) if needs_gpu else by_cpus
        return count

    def close(self) -> None:
        ray.shutdown()


def _require_reachable(address: str) -> None:
    """Refuse a wrong address at once, since Ray would go on trying it for many minutes."""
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


class _RoleActor:
    """The Ray actor that runs one role. It ends with the launcher, and the role ends with it."""

    def host(self) -> str:
        return socket.gethostname()

    def start(self, spec: RoleSpec) -> JobOutput:
        try:
            self._process = RoleProcess(spec)
        except OSError as error:
            line = f"error: on {self.host()}, {describe(error)}; every node must share this folder"
            return JobOutput([line], COULD_NOT_START)
        return JobOutput([])

    def poll(self, stop: bool) -> JobOutput:
        if stop:
            self._process.stop()
        return self._process.poll()


_REMOTE_ACTOR: Any = ray.remote(_RoleActor)


class _RayJob:
    """A role on Ray, with one call to its actor under way: `host`, then `start`, then `poll`."""

    _call: "ray.ObjectRef[Any]"

    def __init__(self, name: str, spec: Callable[[], RoleSpec]) -> None:
        self._name = name
        self._spec = spec
        self._host = ""
        self._stopping = False
        self._asked_at = time.monotonic()
        self._gpus = int(spec().needs_gpu)
        cpus = spec().threads
        # Unlike an actor, a group tells a full cluster from a node that is slow to start Python.
        group = ray.util.placement_group([{"CPU": cpus, "GPU": self._gpus}])
        self._group: PlacementGroup | None = group
        self._create_actor(cpus, PlacementGroupSchedulingStrategy(group))

    def poll(self) -> JobOutput:
        if self._stopping and not self._host:
            return self._ended([], Ending.of(STOPPED))
        ready, _ = ray.wait([self._call], timeout=0)
        if not ready:
            self._drop_reservation_if_unmet()
            return JobOutput([])
        try:
            answer: Any = ray.get(self._call)
        except RayError as error:
            return self._lost(error)
        if not self._host:
            self._host = answer
            self._call = self._actor.start.remote(self._spec())
            log.info(f"{self._name} runs on {self._host}")
            return JobOutput([])
        lines, ending = answer
        if ending:
            return self._ended(lines, ending)
        self._call = self._actor.poll.remote(self._stopping)
        return JobOutput(lines)

    def stop(self) -> None:
        self._stopping = True

    def kill(self) -> None:
        ray.kill(self._actor)
        if self._group:
            ray.util.remove_placement_group(self._group)
            self._group = None

    def _create_actor(self, cpus: int, strategy: object) -> None:
        options = _REMOTE_ACTOR.options(
            num_cpus=cpus, num_gpus=self._gpus, scheduling_strategy=strategy
        )
        self._actor = options.remote()
        self._call = self._actor.host.remote()

    def _drop_reservation_if_unmet(self) -> None:
        """Run without a CPU of its own: a cluster that has lost a node may have none to spare."""
        is_early = time.monotonic() - self._asked_at < _SECONDS_TO_RESERVE
        if self._host or not self._group or is_early:
            return
        if ray.util.placement_group_table(self._group)["state"] != "CREATED":
            what = "waits for a GPU" if self._gpus else "finds no free CPU, and shares one"
            log.info(f"{self._name} {what}")
            self.kill()
            self._create_actor(cpus=0, strategy="SPREAD")

    def _lost(self, error: RayError) -> JobOutput:
        if self._host:
            return self._ended([], Ending(Cause.KILLED, f"was lost on {self._host}"))
        if isinstance(error, RayActorError) and not error.actor_init_failed:
            return self._ended([], Ending(Cause.EVICTED, "was sent to a node that is gone"))
        # As when this package is not installed on the node.
        return self._ended(str(error).splitlines(), Ending(Cause.CRASHED, "could not be placed"))

    def _ended(self, lines: list[str], ending: Ending) -> JobOutput:
        self.kill()
        if ending.cause == Cause.STOPPED:  # A machine that is shut down stops its processes first.
            ending = replace(ending, cause=Cause.EVICTED)
        return JobOutput(lines, ending)
