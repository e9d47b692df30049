"""Machines for Ray and Slurm, which look for other hosts: their network has only loopback.

Each has its own name, process ids and /run. They share the disk, as nodes share NFS.
"""

import contextlib
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.processes import SCRIPTS, is_running

# getaddrinfo finds nothing while 127.0.0.1 is the only address.
_BOOT = """
hostname "$1" && mount -t tmpfs none /run && mount --bind "$2" /etc/hosts &&
ip link set lo up && ip address replace 127.0.0.2/8 dev lo && ip -brief link show up &&
exec >&- && read -r _
"""


class Machine:
    """A set of namespaces that passes for a computer. `address` is in the loopback range.

    The first machine makes the network, and each other one joins that of the machine `beside` it.
    """

    def __init__(self, processes, name, address, beside=None):
        if not all(map(shutil.which, ("unshare", "nsenter", "ip"))):
            pytest.skip("needs unshare, nsenter and ip")
        self.name = name
        self.address = address
        self._processes = processes
        hosts = processes.folder / "hosts"
        with hosts.open("a") as file:
            if beside is None:
                file.write("127.0.0.1 localhost\n")
            file.write(f"{address} {name}\n")
        unshare = ["unshare", "--pid", "--uts", "--mount-proc", "--kill-child"]
        if beside:
            enter = ["nsenter", f"--target={beside._init.pid}", "--net", *unshare]
        else:
            enter = [*unshare, "--net"]
        self._holder = subprocess.Popen(
            [*enter, "bash", "-c", _BOOT, "", name, hosts],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        if not self._holder.stdout.readline().startswith("lo "):
            self._holder.communicate()
            pytest.skip("cannot make a network namespace here")
        self._init = psutil.Process(self._holder.pid).children()[0]
        self._namespace = _namespace_of(self._init, "pid")
        assert _namespace_of(self._init, "net") != _namespace_of(psutil.Process(), "net")

    def start(self, program, *arguments, env=None):
        """Start one of our commands, or else a program on the path, on this machine."""
        path = SCRIPTS / program if (SCRIPTS / program).exists() else program
        inside = f"--target={self._init.pid}", "--net", "--pid", "--uts", "--mount"
        folder = f"--wdns={self._processes.folder}"
        return self._processes.start(
            shutil.which("nsenter"), *inside, folder, path, *arguments, env=env
        )

    def python(self, *arguments, env=None):
        return self.start(sys.executable, "-P", *arguments, env=env)

    def roles(self):
        """Return the process of each launched role that runs here."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                words = process.cmdline()
                is_role = "utils.iota.launch.child" in words
                if is_role and _namespace_of(process, "pid") == self._namespace:
                    found.append((words[-1], process))
        return {role: process for role, process in found if is_running(process)}

    def power_off(self):
        """Kill all its processes at once."""
        with contextlib.suppress(psutil.NoSuchProcess):
            self._init.kill()
        self._holder.communicate()


def inside(command):
    """Return the command's own process, which nsenter has forked."""
    return psutil.Process(command.process.pid).children()[0]


def _namespace_of(process, kind):
    return Path(f"/proc/{process.pid}/ns/{kind}").readlink()
