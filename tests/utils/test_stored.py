import os
import stat
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from safetensors.numpy import load_file

from utils.errors import DamagedFileError, InputError
from utils.files import Buffer, write_if_absent
from utils.storage.envelope import Format, peek_checksum
from utils.storage.tensor_layout import tensors_in

PLAIN = Format("thing", 1)


@pytest.fixture
def path(tmp_path):
    PLAIN.write(tmp_path / "thing", {"note": "é"}, {"numbers": np.arange(5)})
    return tmp_path / "thing"


def test_a_file_reads_back_and_is_ordinary_safetensors(path):
    header, arrays = PLAIN.read(path)
    assert header == {"note": "é", "checksum": peek_checksum(path)}
    assert arrays["numbers"].tolist() == load_file(path)["numbers"].tolist() == [0, 1, 2, 3, 4]
    assert list(path.parent.iterdir()) == [path]


def test_arrays_are_stored_by_their_values_whatever_their_strides(path):
    grid = np.arange(12).reshape(3, 4)
    arrays = {"turned": grid.T, "column": grid[:, 1], "reversed": grid[::-1], "one": np.array(7)}
    PLAIN.write(path, {}, arrays)
    read = PLAIN.read(path).arrays
    assert {k: a.tolist() for k, a in read.items()} == {k: a.tolist() for k, a in arrays.items()}


def test_tensors_of_every_type_pass_both_ways_between_us_and_safetensors(tmp_path):
    grid = torch.arange(6).view(2, 3)
    types = torch.bool, torch.uint8, torch.bfloat16, torch.float16, torch.float32, torch.int64
    tensors = {str(dtype): grid.to(dtype) for dtype in types}
    tensors |= {"scalar": torch.tensor(0.5), "empty": torch.zeros(0, 2), "column": grid[:1, 1]}
    tensors |= {"turned": grid.T, "tied": grid}
    ours, path = Format("thing", 1, arrays="torch"), tmp_path / "thing"
    ours.write(path, {}, tensors)
    by_library = safetensors.torch.load(path.read_bytes())
    from_library = tensors_in(memoryview(safetensors.torch.save(by_library)))
    for read in (
        by_library,
        from_library,
        ours.read(path).arrays,
        ours.read(path, Buffer()).arrays,
    ):
        torch.testing.assert_close(read, tensors, rtol=0, atol=0)


def test_every_flipped_bit_and_every_cut_is_noticed(path):
    whole = path.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(DamagedFileError):
                PLAIN.read(path)


def test_every_cut_of_a_compressed_file_is_noticed(path):
    packed = replace(PLAIN, compression=3)
    packed.write(path, {"note": "packed"}, {"numbers": np.arange(5)})
    whole = path.read_bytes()
    assert packed.read(path).header["note"] == "packed"
    for at in range(len(whole)):
        path.write_bytes(whole[:at])
        with pytest.raises(DamagedFileError):
            packed.read(path)


def test_two_compressed_files_in_one_are_not_taken_for_the_first(path):
    packed = replace(PLAIN, compression=3)
    packed.write(path, {}, {})
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(DamagedFileError, match="altered"):
        packed.read(path)


@pytest.mark.parametrize(("version", "header"), [("1", {}), (0, {}), (1, None)])
def test_an_envelope_that_was_written_wrongly_is_refused(path, version, header):
    replace(PLAIN, version=version).write(path, header, {})
    with pytest.raises(DamagedFileError, match="states no version, or has no content"):
        PLAIN.read(path)


def test_another_kind_or_a_newer_version_is_refused_by_name(path):
    with pytest.raises(DamagedFileError, match="another kind: thing"):
        Format("checkpoint", 1).read(path)
    replace(PLAIN, version=2).write(path, {}, {})
    with pytest.raises(InputError, match="format 2 is newer") as refusal:
        PLAIN.read(path)
    assert not isinstance(refusal.value, DamagedFileError)


def test_files_follow_the_umask(tmp_path):
    before = os.umask(0o002)
    try:
        PLAIN.write(tmp_path / "shared", {}, {})
    finally:
        os.umask(before)
    assert stat.S_IMODE((tmp_path / "shared").stat().st_mode) == 0o664


def test_only_the_first_claim_to_a_name_succeeds(tmp_path):
    assert [write_if_absent(tmp_path / "epoch", text) for text in (b"a", b"b")] == [True, False]
    assert (tmp_path / "epoch").read_bytes() == b"a"
