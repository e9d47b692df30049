"""What needs no HOL Light. The scripts are run in hol_light/test_agreement.py."""

from dataclasses import replace

import pytest

from prooftrace.formats.corpus import BUNDLED
from prooftrace.formats.library import load_library
from prooftrace.problems import export
from prooftrace.problems.export import export_proofs, require_exportable
from prooftrace.problems.export.premise_sources import PremiseSources
from utils.errors import InputError


def test_only_a_recording_is_exported_and_only_over_an_earlier_script(tmp_path, small_corpus):
    out = tmp_path / "work.ml"
    with pytest.raises(InputError, match="does not come from prooftrace_record"):
        require_exportable(out, tmp_path / "pair.art")
    assert export_proofs(out, small_corpus, []) == 0
    require_exportable(out, small_corpus)
    out.write_text("(* a day's work *)")
    with pytest.raises(InputError, match="exists and is no exported script"):
        require_exportable(out, small_corpus)


def test_a_proof_whose_premises_hol_light_has_thrown_away_is_left_out(
    tmp_path, problems, library, monkeypatch
):
    """The first could have its premise from list_RECURSION, but that is what it is to prove."""
    warnings = []
    monkeypatch.setattr(export, "open_library", lambda *_: library)
    monkeypatch.setattr(export.log, "warning", warnings.append)
    found = [
        (problems[n], problems[n].proof) for n in ("list_RECURSION/1", "list_INDUCT/1", "HD/1")
    ]
    assert export_proofs(tmp_path / "a.ml", BUNDLED, found) == 1
    assert warnings[0].endswith(": list_RECURSION/1 list_INDUCT/1")
    assert "\ncheck :HD/1 " in (tmp_path / "a.ml").read_text()


def test_a_users_file_that_is_called_as_one_of_the_cores_keeps_its_names(small_corpus):
    library = load_library(small_corpus)
    mine = library.named[-1]._replace(name="MINE", file="lists.ml")
    library = replace(library, named=[mine], files=["/home/me/lists.ml"])
    assert PremiseSources(library, {}).names == {mine.step: "MINE"}
    assert PremiseSources(replace(library, files=[]), {}).names == {}
