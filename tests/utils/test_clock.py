"""The clock that stands still while its process is suspended."""

import os
import signal
import subprocess
import sys
import time

import pytest

OBSERVER = """
import os, pathlib, signal
from utils.sync.directory import SyncDirectory
from utils.sync.heartbeat import Heartbeat
from utils.sync.liveness import LivenessMonitor
from utils.iota.settings import IotaSettings

directory = SyncDirectory(pathlib.Path())
directory.create()
Heartbeat([directory], "ack", "worker", IotaSettings())
liveness = LivenessMonitor(directory, timeout=2)
liveness.refresh()
os.kill(os.getpid(), signal.SIGSTOP)
print(liveness.alive("ack"))
"""


@pytest.mark.slow
def test_time_that_an_observer_was_suspended_is_no_silence_of_others(tmp_path):
    command = sys.executable, "-c", OBSERVER
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as observer:
        os.waitpid(observer.pid, os.WUNTRACED)
        time.sleep(2.1)
        observer.send_signal(signal.SIGCONT)
        assert observer.communicate()[0] == "['worker']\n"
