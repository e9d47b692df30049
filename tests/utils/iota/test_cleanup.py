from tests.support.cast import crash
from tests.support.toy import Acting
from utils.iota.syn import Syn, cleanup
from utils.iota.workers import Tst, Wrk
from utils.sync.liveness import LivenessMonitor
from utils.sync.states import State


def test_the_last_heartbeat_of_a_failed_role_stays_until_the_role_is_back(cast, monkeypatch):
    monkeypatch.setattr(cleanup, "_DEAD_KEPT", 0)
    run = cast(Syn, Acting).run
    cast(Wrk, Acting).heartbeat.stop(State.FAILED)
    crash(cast(Tst, Acting))

    def states_after_sweeping():
        liveness = LivenessMonitor(run.directory, timeout=600)
        liveness.refresh()
        cleanup.Sweeper(run).sweep(liveness)
        liveness.refresh()
        return sorted((beat.role, beat.state) for beat in liveness.beats.values())

    assert states_after_sweeping() == [("syn", "running"), ("wrk", "failed")]
    cast(Wrk, Acting)
    assert states_after_sweeping() == [("syn", "running"), ("wrk", "running")]
