"""HAMMER_TAC: steering it, and files that load it."""

from prooftrace.commands.prove import TACTIC


def test_the_tactic_passes_on_its_lemmas_by_name_and_its_cores(toplevel, tmp_path):
    command = tmp_path / "prooftrace_prove"
    command.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/arguments; echo REFL_TAC\n')
    command.chmod(0o755)
    lines = toplevel.loadt(
        f'loadt "{TACTIC}";;\n'
        f'Unix.putenv "PATH" "{tmp_path}";;\n'
        "let MINE' = SPEC `0` ADD_SYM;;\n"
        "prove(`1 = 1`, HAMMER_TAC);;\n"
        "hammer_jobs := 3;;\n"
        "prove(`1 = 1`, HAMMER_USING_TAC[MINE'; LE_REFL]);;\n"
        "prove(`1 = 1`, HAMMER_USING_TAC[SPEC `1` LE_REFL]);;"
    )
    plain, steered = (tmp_path / "arguments").read_text().splitlines()
    assert plain.endswith("--seconds 10.")
    assert steered.endswith("--jobs=3 --using MINE' LE_REFL")
    assert "no top-level name stands for |- 1 <= 1" in " ".join(lines)


def test_a_file_that_loads_the_tactic_can_itself_be_loaded_by_the_command(prover, processes):
    (processes.folder / "mine.ml").write_text(
        f'loadt "{TACTIC}";;\nlet triple = new_definition `triple n = 3 * n`;;\n'
        "hammer_seconds := 100.0;; hammer_jobs := 1;;\n"
        "let TRIPLE_LE = prove(`n <= triple n`, HAMMER_USING_TAC[triple]);;"
    )
    command = processes.run("prooftrace_prove", "triple 0 = 0", "--load=mine.ml", "--seconds=100")
    assert "triple" in command.stdout.rpartition("`")[2]
