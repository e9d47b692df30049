"""What prooftrace_prove makes of its input before it needs HOL Light."""

import json
import subprocess
import sys

import pytest

from prooftrace.hammer.batch import NamedGoal, read_goals
from prooftrace.hammer.typos import typo_warnings
from prooftrace.hol.pasted import unquoted
from utils.errors import InputError


def test_a_likely_typo_is_pointed_out(core):
    parser = core.statements.parser
    warnings = typo_warnings(parser.term("!s:rael->bool. FINIT s ==> card s = n"), parser)
    assert "FINIT (did you mean FINITE?), card (did you mean CARD?)" in warnings[0]
    assert "rael (did you mean real?)" in warnings[1]
    assert typo_warnings(parser.term("f (x:A) = x12' + 1"), parser) == []


@pytest.mark.parametrize(
    "pasted",
    [
        "`{}`",
        "|- {}",
        "`|- {}`;;",
        "g `{}`;;",
        "# g(`{}`) ;;\r\n",
        "g\n ( `{}` )",
        "val it : thm =\n  |- {}",
        "- : term = `{}`",
        "val it : goalstack = 1 subgoal (1 total)\n\n`{}`\n",
        "\u2018{}\u2019",
        "g \u2018{}\u2018;;",
        "\u201c{}\u201d",
    ],
)
@pytest.mark.parametrize("term", ["g (x') = g x'", "g(x)", '"\u2019" = "`"', "(p) /\\ (q)"])
def test_a_goal_is_found_in_what_is_pasted(pasted, term):
    assert unquoted(pasted.format(term)) == unquoted(term) == term


def test_typographic_quotes_within_a_goal_become_plain():
    assert unquoted("x\u2019 =\u00a0x") == "x' = x"
    assert unquoted("\u201ca\u201d = \u201ca\u201d") == '"a" = "a"'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_goals_are_read_as_editors_save_them(tmp_path, encoding):
    lines = [json.dumps({"name": "é\u2028", "goal": "T"}, ensure_ascii=False), " ", '{"goal": "F"}']
    (path := tmp_path / "goals.jsonl").write_bytes("\r\n".join(lines).encode(encoding))
    assert read_goals(path) == [NamedGoal("é\u2028", "T"), NamedGoal("line 3", "F")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no goals"),
        ('{"goal": "T"}\n{"goal": "p /\\ q"}', "line 2: a backslash in a string must be doubled"),
        ('{"statement": "T"}', "line 1: should be an object such as"),
        ('{"goal": "T", "name": 3}', "line 1: its name should be a string"),
        ("[" * 9999, "line 1: nested more than"),
    ],
)
def test_a_bad_file_of_goals_gets_the_line_and_the_cause(tmp_path, text, cause):
    (path := tmp_path / "goals.jsonl").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_goals(path)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--using", "A", "B"], "give a goal"), (["T", "--in_place"], "goes with --fill")],
)
def test_arguments_that_do_not_go_together_are_refused(processes, arguments, cause):
    assert cause in processes.refuses("prooftrace_prove", *arguments)


def test_without_hol_light_the_command_says_how_to_install_it(processes, monkeypatch):
    monkeypatch.setenv("HOLLIGHT_DIR", str(processes.folder))
    assert "apt-get install hol-light" in processes.refuses("prooftrace_prove", "T")


def test_proving_imports_neither_torch_nor_the_step_by_step_prover():
    code = "import sys, prooftrace.commands.prove, prooftrace.commands.proving; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    unwanted = ("torch", "prooftrace.learn", "prooftrace.models", "prooftrace.search")
    assert [name for name in modules if name.startswith(unwanted)] == []
