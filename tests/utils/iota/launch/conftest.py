import pytest

from tests.support.launched import write_project
from tests.support.machines import Machine


@pytest.fixture
def machines(processes):
    """Makes machines that share one network, and a folder with a config."""
    write_project(
        processes.folder, '{"task_iota_test_interval": 100, "task_iota_heartbeat_timeout": 2}'
    )
    made = []

    def make(name):
        made.append(Machine(processes, name, f"127.0.0.{2 + len(made)}", *made[:1]))
        return made[-1]

    yield make
    for machine in reversed(made):
        machine.power_off()
