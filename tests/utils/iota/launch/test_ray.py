"""`--engine ray` on a real cluster of two nodes."""

import os
import secrets
import signal

import pytest

from tests.support.launched import PACED, SWEEP, assert_swept, past, saved
from tests.support.machines import inside
from tests.support.processes import SCRIPTS, eventually

pytestmark = pytest.mark.slow

ENV = os.environ | {
    "RAY_TMPDIR": "/run",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_health_check_period_ms": "500",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
}
HEAD = "127.0.0.2:6379"


def start_ray(machine, *arguments):
    small = "--object-store-memory=80000000", f"--node-ip-address={machine.address}"
    machine.python("-m", "ray.scripts.scripts", "start", *small, *arguments, env=ENV).wait()


def launch(machine, *arguments, address="", under=()):
    env, program = ENV | {"RAY_ADDRESS": address}, SCRIPTS / "iota_run"
    return machine.start(*under, program, *PACED, "--engine=ray", *arguments, env=env)


def test_a_cluster_that_is_not_there_is_refused(machines):
    head = machines("head")
    assert "ray start --head" in launch(head).wait(2).stderr
    assert f"{HEAD}: connection refused" in launch(head, address=HEAD).wait(2).stderr
    refused = launch(head, address=f"me:SECRET@{HEAD}").wait(2).stderr
    assert refused == "error: RAY_ADDRESS should be HOST:PORT; put the token in RAY_AUTH_TOKEN\n"


def test_a_run_outlives_a_node_but_not_its_launcher(machines, processes):
    head, node = machines("head"), machines("node")
    # Only the node has CPUs, so the roles go there; the head has nothing to spare for them.
    start_ray(head, "--head", "--num-cpus=0", "--include-dashboard=false")
    start_ray(
        node,
        f"--address={HEAD}",
        "--num-cpus=3",
        "--min-worker-port=20000",
        "--max-worker-port=20999",
    )
    # This shares the cluster, which takes long to start.
    swept = head.start(
        "iota_sweep", *PACED, *SWEEP, "--engine=ray", env=ENV | {"RAY_ADDRESS": HEAD}
    )
    assert_swept(swept, "runs on node")
    assert "2 trials, 3 at a time" in swept.stderr

    launcher = launch(head, address=HEAD)
    directory = past(launcher, 10)
    eventually(lambda: len(node.roles()) == 3, "every role")

    node.power_off()
    reached = directory.stamps()[0].version
    launcher.says("SYN was lost on node")
    launcher.says(f"resuming the run at step {reached}")
    past(launcher, reached + 10, generation=2)
    eventually(lambda: head.roles().keys() == {"syn", "ack", "tst"}, "every role to move")

    inside(launcher).kill()
    eventually(lambda: not head.roles(), "the roles to end")
    assert saved(directory) == directory.stamps()[0].version

    # Ray looks for an ancestor whose command line starts with `uv run`.
    (processes.folder / "run").write_text('"$@"; exit')
    uv_run = "bash", "-c", 'exec -a uv bash run "$@"', "bash"
    waiting = launch(head, "--set=ack_device=cuda", "--json", under=uv_run)
    waiting.says("ACK waits for a GPU")
    waiting.says("SYN: resuming the run")
    assert "ack" not in head.roles()
    inside(waiting).children()[0].send_signal(signal.SIGTERM)
    assert waiting.wait().json["version"] == saved(directory)
    assert "SYN: stopped at step" in waiting.stderr
