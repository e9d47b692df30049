import os
import signal
import subprocess
import sys
import time

OBSERVER = """
import os, pathlib, signal
from utils.sync.directory import SyncDirectory
from utils.sync.heartbeat import Census, Heartbeat
from utils.iota.settings import IotaSettings

(directory := SyncDirectory(pathlib.Path())).create()
Heartbeat([directory], "ack", "worker", IotaSettings())
(census := Census(directory, timeout=2)).refresh()
os.kill(os.getpid(), signal.SIGSTOP)
print(census.alive("ack"))
"""


def test_time_that_an_observer_was_suspended_is_no_silence_of_others(tmp_path):
    command = sys.executable, "-c", OBSERVER
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as observer:
        os.waitpid(observer.pid, os.WUNTRACED)
        time.sleep(2.1)
        observer.send_signal(signal.SIGCONT)
        assert observer.communicate()[0] == "['worker']\n"
