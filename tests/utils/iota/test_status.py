"""What a status reader learns of a run."""

import json
import signal
import time
from pathlib import Path

import pytest
from rig.stage import Stage, wait_for

from tests.support import faults, toy
from tests.support.cast import rounds
from utils.files import read_json, write_json
from utils.iota.settings import IotaSettings
from utils.iota.status import StatusReader
from utils.iota.syn import Syn
from utils.iota.workers import Ack
from utils.sync.directory import SyncDirectory
from utils.sync.heartbeat import Beat, Heartbeat, read_beat
from utils.sync.liveness import LivenessMonitor
from utils.sync.states import Awaited, AwaitedStep, Phase, State

OLD_DIRECTORY = SyncDirectory(Path(__file__).parents[2] / "fixtures/sync-directory-1")


def comes_to_say(stage, text):
    reader = StatusReader(stage.directory)
    wait_for(lambda: text in str(reader.look().not_advancing), repr(text))


@pytest.mark.slow
def test_watch_shows_a_run_until_it_is_interrupted(tmp_path, processes):
    with Stage(tmp_path, f"{toy.__file__}:Acting") as stage:
        children = [stage.start(role) for role in ("syn", "ack", "wrk", "tst")]
        stage.advances()
        stage.edit(task_scale=2)
        (stage.directory.updates / "junk").touch()
        watch = processes.start("iota_status", "config.json", "--watch", "--interval=0.2", "--json")

        def shows_all():
            lines = [line for line in watch.stdout.split("\n")[:-1] if line.startswith("{")]
            last = json.loads(lines[-1]) if len(lines) > 1 else {}
            wanted = "rollouts_used", "rollouts_written", "rejections", "config_history"
            return all(map(last.get, wanted)) and len(last["roles"]) == 4 and last

        status = wait_for(shows_all, "everything to be shown")
        watch.process.send_signal(signal.SIGINT)
        text = watch.wait().stdout
    assert [(role["pid"], role["alive"]) for role in status["roles"]] == [
        (a.pid, True) for a in children
    ]
    assert min(status["updates_per_second"], *status["roles"][1]["seconds"].values()) > 0
    assert (status["rejections"]["unreadable"], status["config"]["task_scale"]) == (1, 2)
    for part in (
        "1 unreadable",
        "staleness: ",
        " used\n",
        "task_scale=2.0",
        "task_scale: 1.0 -> 2.0",
    ):
        assert part in text
    afterwards = processes.run("iota_status", "--sync_dir", stage.directory.root, "--json")
    assert f"no SYN is running; the last one (pid {children[0].pid} on " in afterwards.stdout
    assert {role["state"] for role in afterwards.json["roles"]} == {"killed"}
    assert afterwards.json["updates_per_second"] == 0


@pytest.mark.slow
def test_it_says_why_a_run_is_not_advancing(stage):
    syn = stage.start("syn")
    stage.newest()
    comes_to_say(stage, "no ACK is running")
    assert stage.start("ack", prelude=faults.broken).wait() == 1
    comes_to_say(stage, "failed: RuntimeError: a bug in the loss")
    stage.start("ack", prelude=faults.briefly_diverging)
    comes_to_say(stage, "not finite); see the folder rejected/")
    stage.start("ack")
    comes_to_say(stage, "None")
    syn.send(signal.SIGSTOP)
    comes_to_say(stage, "is silent: dead, frozen or cut off")
    stage.start("syn", "--steps=1")
    comes_to_say(stage, "it has taken its --steps")


@pytest.mark.slow
def test_it_says_that_the_acks_lack_a_wrk(tmp_path):
    with Stage(tmp_path, f"{toy.__file__}:Acting") as stage:
        stage.start("syn"), stage.start("ack")
        stage.newest()
        comes_to_say(stage, "the ACKs wait for data, and no WRK is running")


def test_heartbeats_that_a_cache_held_back_are_told_from_a_frozen_process(cast):
    syn = cast(Syn)
    syn.heartbeat.stop(State.STOPPED)
    (path,) = syn.run.directory.alive.iterdir()
    liveness, reader = LivenessMonitor(syn.run.directory, 10), StatusReader(syn.run.directory)

    def after(beats):
        beat = read_json(path)
        write_json(path, beat | {"count": beat["count"] + beats})
        liveness.refresh()
        return reader.look().warnings

    assert after(0) == []
    time.sleep(0.3)
    assert after(1) == []
    (warning,) = after(4 * 60 + 1)
    assert "up to 60 s late" in warning
    assert "actimeo=1" in warning


def test_a_listing_that_lags_is_warned_of(cast):
    syn, ack = cast(Syn), cast(Ack)
    rounds(3, ack, syn)
    syn.close(State.STOPPED)
    directory = syn.run.directory
    assert StatusReader(directory).look().warnings == []
    (directory.weights / directory.stamps()[0].file_name).unlink()
    assert "step 3 are not listed yet" in StatusReader(directory).look().warnings[0]


def test_the_records_keep_the_fields_and_values_of_stored_files():
    added = {"env_steps": 0, "env_steps_per_second": 0}
    assert OLD_DIRECTORY.status().to_json() == read_json(OLD_DIRECTORY.status_file) | added
    for path in OLD_DIRECTORY.alive.iterdir():
        assert read_beat(OLD_DIRECTORY, path.stem).to_json() == read_json(path)


@pytest.mark.parametrize(
    ("stored", "waiting_for"),
    [
        ("SYN", Awaited.SYN),
        ("data", Awaited.DATA),
        ("an ACK to use the rollouts", Awaited.ROOM_FOR_ROLLOUTS),
        ("validation data", Awaited.VALIDATION_DATA),
        ("step 200", AwaitedStep(200)),
    ],
)
def test_what_a_role_does_and_waits_for_is_typed_when_read(stored, waiting_for):
    content = read_json(min(OLD_DIRECTORY.alive.iterdir()))
    content |= {"waiting_for": stored, "doing": "scoring the last weights"}
    beat = Beat.from_json(content)
    assert beat.waiting_for == waiting_for
    assert beat.doing is Phase.SCORING
    assert beat.to_json() == content


def test_before_syn_has_written_a_status_the_json_lacks_what_only_syn_knows(tmp_path):
    directory = SyncDirectory(tmp_path)
    directory.create()
    Heartbeat([directory], "ack", "early", IotaSettings()).stop(State.STOPPED)
    status = StatusReader(directory).look().to_json()
    assert not status.keys() & {"syn", "doing", "share_done", "best", "task_code"}
    assert (status["task"], status["epoch"], status["figures"]) == (None, 0, {})
    assert status["not_advancing"] == "no SYN is running"
