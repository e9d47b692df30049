"""prooftrace_prove --fill: first what needs no HOL Light, and then the command with a real one."""

import stat
import subprocess

import pytest

from prooftrace.hammer.filling.editing import rewrite, unified_diff
from prooftrace.hammer.filling.holes import holes_in
from prooftrace.hol_light.phrases import phrases_of
from utils.errors import InputError

DRAFT = """\ufeffneeds "twice.ml";;
(* caf\udce9: CHEAT_TAC (* CHEAT_TAC *) *)
let note = "CHEAT_TAC";;
let WRONG = prove(`!n. twice n = n`, CHEAT_TAC);;
let LATER = prove(`twice 1 = 1`, CHEAT_TAC);;
let BOTH = prove
 (`!p. p /\\ m < twice n ==> m <= n + n /\\ p`,
\tREPEAT STRIP_TAC THEN CHEAT_TAC);;
module Inner = struct
  let hidden = new_definition `hidden = twice 2`;;
  let NESTED =
    let lemma = prove(`hidden = twice 2`, CHEAT_TAC) in
    prove(`hidden = twice 2 \\/ F`, DISJ1_TAC THENL [CHEAT_TAC]);;
end;;
g `twice 0 = 0`;;
e CHEAT_TAC;;
let LAST = top_thm();;"""


def holes(text):
    return [hole for phrase in phrases_of(text) for hole in holes_in(text, phrase)]


def saved(text):
    return text.replace("\n", "\r\n").encode(errors="surrogateescape")


def test_holes_are_found_in_code_alone_with_their_lines_and_theorems():
    found = holes(saved(DRAFT + "\nlet f x' = '\"', `CHEAT_TAC`, MY_CHEAT_TAC, CHEAT_TAC';;"))
    assert [(hole.line, hole.theorem) for hole in found] == [
        (4, "WRONG"),
        (5, "LATER"),
        (8, "BOTH"),
        (12, "NESTED"),
        (13, "NESTED"),
        (16, None),
    ]


@pytest.mark.parametrize(
    ("text", "fitted"),
    [
        ("prove\n (t,\n  CHEAT_TAC)", "A THEN\n  B"),
        ("prove\r\n (t,\r\n\tX[a; b] THEN CHEAT_TAC)", "A THEN\r\n\tB"),
        ("X THENL\n [Y;\n  Z THEN CHEAT_TAC]", "A THEN\n  B"),
        ("X THENL [CHEAT_TAC; Y]", "A THEN\n         B"),
        ("e CHEAT_TAC;;", "(A THEN\n   B)"),
        ("X ORELSE CHEAT_TAC", "(A THEN\n          B)"),
        (f" prove(`{'x' * 50}`, CHEAT_TAC)", "A THEN\n   B"),
    ],
)
def test_a_tactic_gets_the_brackets_and_the_margin_of_its_place(text, fitted):
    [hole] = holes(text.encode())
    assert hole.fitted(text.encode(), "A THEN\nB", is_shared=False) == fitted.encode()


def test_a_long_line_is_broken_after_a_then_that_is_in_no_term():
    text = b"prove(`%s`, CHEAT_TAC)" % (b"x" * 60)
    [hole] = holes(text)
    fitted = hole.fitted(text, "X `a THEN b` THEN Y THEN Z", is_shared=False)
    assert fitted == b"X `a THEN b` THEN\n  Y THEN Z"


@pytest.mark.parametrize("name", ["a.ml", "in here/a b.ml", 'a"\\.ml'])
@pytest.mark.parametrize("old", [b"a\nHOLE\nb\n", b"\xef\xbb\xbfa\r\n\xe9\x0c\rb\r\nHOLE"])
def test_git_applies_the_diff_byte_for_byte(tmp_path, monkeypatch, name, old):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(old)
    new = old.replace(b"HOLE", b"A\r\nB")
    subprocess.run(["git", "apply"], input=unified_diff(path, old, new), check=True)
    assert path.read_bytes() == new


def test_a_rewrite_keeps_links_modes_and_every_backup(tmp_path):
    path, link = tmp_path / "a.ml", tmp_path / "link.ml"
    path.write_bytes(b"the first")
    path.chmod(0o600)
    link.symlink_to(path)
    backups = [rewrite(link, b"the first", b"second"), rewrite(link, b"second", b"third")]
    assert [each.read_bytes() for each in (*backups, path)] == [b"the first", b"second", b"third"]
    assert {stat.S_IMODE(each.stat().st_mode) for each in (*backups, path)} == {0o600}
    assert link.is_symlink()
    with pytest.raises(InputError, match="edited meanwhile"):
        rewrite(link, b"second", b"fourth")
    assert path.read_bytes() == b"third"


@pytest.mark.usefixtures("prover")
def test_each_hole_is_attempted_in_its_own_context_and_the_rest_stays(processes):
    (processes.folder / "twice.ml").write_text("let twice = define `twice n = n + n`;;")
    path = processes.folder / "draft.ml"
    path.write_bytes(saved(DRAFT))
    flags = "--fill=draft.ml", "--in_place", "--seconds=1.5", "--jobs=1", "--json"
    command = processes.run("prooftrace_prove", *flags, code=1)
    wrong, later, *filled = command.json["results"]
    assert wrong["script"] is later["script"] is None
    assert f"draft.ml: line 4, in WRONG: false for {wrong['counterexample']}" in command.stderr
    assert [bool(result["script"]) for result in filled] == [True] * 4
    assert (processes.folder / "draft.ml.bak").read_bytes() == saved(DRAFT)
    new = path.read_bytes()
    assert [hole.line for hole in holes(new)] == [4, 5]
    assert new.count(b"\n") == new.count(b"\r\n")
    rest = new
    for piece in saved(DRAFT).split(b"CHEAT_TAC"):
        _, found, rest = rest.partition(piece)
        assert found
    assert not rest
    offered = processes.run("prooftrace_suggest", "T", "--load=draft.ml", "--count=9999", "--json")
    assert {"BOTH", "LAST"} <= set(offered.json["names"])
    assert {"WRONG", "LATER"}.isdisjoint(offered.json["names"])


@pytest.mark.usefixtures("prover")
def test_a_file_that_does_not_load_is_refused_with_its_line(processes):
    text = "let A1 = prove(`T`, CHEAT_TAC);;\n\nlet BAD = prove(`F`, ALL_TAC);;\n"
    (processes.folder / "a.ml").write_text(text)
    error = processes.refuses("prooftrace_prove", "--fill=a.ml", "--in_place")
    assert "a.ml: line 3, in BAD" in error
    assert (processes.folder / "a.ml").read_text() == text
