"""The whole core and a user's two files on top of it, as real HOL Light proves them."""

import re

from prooftrace.hol.notation import Notation
from prooftrace.hol.printer import Printer
from prooftrace.problems.dataset.extraction import extract
from prooftrace.problems.dataset.splits import split_of
from tests.support.hol.releases import in_symbols, is_shipped_release, require_shipped_release

OWN_FILES = ("base.ml", "main.ml", "notations.ml")


def shown(library, named):
    return Printer(library.notation).sequent(named.statement, named.binder_names)


def test_every_name_in_hol_lights_own_list_is_recorded_and_no_other(hol_light, recorded):
    listed = re.findall(r'^"(.*?)",', (hol_light.folder / "database.ml").read_text(), re.MULTILINE)
    core = {label for label, named in recorded.labelled().items() if named.file not in OWN_FILES}
    assert len(listed) >= 2952
    assert set(listed) <= core
    if is_shipped_release(hol_light):  # Between releases, the list lags behind the core.
        assert {label for label in core if "~" not in label} == set(listed)


def test_the_core_rests_on_three_axioms(recorded):
    theorems = recorded.labelled()
    axioms = [theorems[name].statement for name in ("ETA_AX", "SELECT_AX", "INFINITY_AX")]
    assert recorded.theory.axioms == axioms


def test_the_bundled_corpus_is_the_start_of_the_core(hol_light, recorded, library):
    require_shipped_release(hol_light)

    def statements(theorems):
        show = Printer(Notation(), explicit=True).sequent
        return [(n.name, n.file, show(n.statement, n.binder_names)) for n in theorems]

    start = [named for named in recorded.named if "." not in named.name][: len(library.named)]
    assert statements(start) == statements(library.named)


def test_each_theorem_that_the_files_bind_has_its_name(recorded):
    theorems = recorded.labelled()
    bound = {
        file: {label for label, named in theorems.items() if named.file == file}
        for file in ("base.ml", "main.ml")
    }
    assert bound == {
        "base.ml": {"tree_INDUCT", "tree_RECURSION", "GRAFT", "LEAVES", "LEAVES_GRAFT", "LEMMA~1"},
        "main.ml": {
            *("MIRROR", "MIRROR_GRAFT", "MIRROR_MIRROR", "LEAVES_MIRROR", "MIRROR_INVOLUTION"),
            *("LEAVES_NONZERO", "LEMMA", "SCRATCH~1", "GRAFT_LE", "Trees.MIRROR_INJ", "ODD_NAMES"),
        },
    }
    assert shown(recorded, theorems["LEMMA~1"]) == "|- !t. 1 <= leaves t"
    assert shown(recorded, theorems["LEMMA"]) == "|- !s t. leaves s < leaves (s graft t)"
    assert recorded.theory.types["tree"].arity == 0
    assert [file.rpartition("/")[2] for file in recorded.files] == ["main.ml", "notations.ml"]


def test_the_printer_agrees_with_hol_lights_own(recording, recorded):
    theorems = recorded.labelled()
    lines = recording.with_name("printed.txt").read_text().splitlines()
    assert len(lines) >= 20
    for name, expected in (line.split(" ", 1) for line in lines):
        assert shown(recorded, theorems[name]) == in_symbols(expected)


def test_problems_come_from_the_users_files_and_a_run_trains_on_them(
    recording, recorded, processes
):
    test_filter, theorems = ["MIRROR_INVOLUTION"], recorded.labelled()
    processes.run(
        *("prooftrace_lm_run", "configs/dev.json", "--corpus", recording, "--serial", "--steps=2"),
        *("--set=prooftrace_dataset_dir=cut", '--set=prooftrace_test_filter=["MIRROR_INVOLUTION"]'),
        *("--set=prooftrace_sequence_length=16", "--set=prooftrace_eval_problem_count=2"),
    )
    problems = extract(recording, processes.folder / "cut", 16, test_filter)
    assert list((processes.folder / "cut").glob("*.problems")) == [problems.path]
    assert {theorems[name.rpartition("/")[0]].file for name in problems.names()} == set(OWN_FILES)
    premises = {premise for name in problems.names() for premise in problems[name].premise_names}
    assert {"TRUTH", "tree_INDUCT"} <= premises
    assert split_of("MIRROR_MIRROR/1") == "train"
    assert problems.entries["MIRROR_MIRROR/1"].split == "test"
