import resource
import signal

import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from utils.train.summaries.event_writer import EventWriter


def steps(folder):
    return [point.step for point in EventAccumulator(str(folder)).Reload().Scalars("x")]


def test_a_full_disk_costs_only_the_points_of_its_time(tmp_path, said):
    writer = EventWriter(tmp_path, "toy", 0, {})
    writer.plot({"x": 1}, 1)
    (file,) = tmp_path.iterdir()
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.getsignal(signal.SIGXFSZ)
    assert handler == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (file.stat().st_size + 10, limits[1]))
    try:
        writer.plot({"x": 2}, 2)
        writer.plot({"x": 3}, 3)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    writer.plot({"x": 4}, 4)
    assert steps(tmp_path) == [1, 4]
    assert len([line for line in said if "gap" in line]) == 1


def test_a_later_life_wins_though_its_clock_is_hours_behind(tmp_path, monkeypatch):
    for now, first in (2e9, 0), (2e9 - 9000, 2):
        monkeypatch.setattr("utils.train.summaries.event_writer.time.time", lambda now=now: now)
        writer = EventWriter(tmp_path, "toy", first, {})
        for step in range(first + 1, first + 5):
            writer.plot({"x": step}, step)
    assert steps(tmp_path) == [1, 2, 3, 4, 5, 6]


def test_a_weight_too_large_for_a_histogram_does_not_end_the_run(tmp_path):
    writer = EventWriter(tmp_path, "toy", 0, {})
    writer.histogram("bias", torch.tensor([1e17]), 1)
    writer.histogram("bias", torch.tensor([1.0]), 2)
    assert EventAccumulator(str(tmp_path)).Reload().Histograms("bias")[-1].step == 2


def test_a_label_that_is_not_utf8_is_escaped(tmp_path):
    writer, label = EventWriter(tmp_path, "toy", 0, {}), b"caf\xe9".decode(errors="surrogateescape")
    writer.plot({f"f1/{label}": 1}, 1)
    writer.note("read", label, 1)
    events = EventAccumulator(str(tmp_path)).Reload()
    assert events.Tags()["scalars"] == [r"f1/caf\udce9"]
    assert events.Tensors("read/text_summary")[0].tensor_proto.string_val == [rb"    caf\udce9"]
