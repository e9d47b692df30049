"""Finding HOL Light, and taking over its loading in each of its layouts."""

import os
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from prooftrace.hol_light.installation import Installation
from prooftrace.hol_light.loading import LoadLog, command_of, find_file, script_of, variables_of
from utils.errors import InputError

# The least that loads files as release 3 does. Its functions are out of the toplevel's reach.
_RELEASE_3 = """
module Loader = struct
  let HOOK = ref (fun (_ : string) -> false)
  let load_path = ref ["."]
  let loadt file = ignore (!HOOK file)
  let loads = loadt and needs = loadt
end;;
include Loader;;
HOOK := Toploop.use_file Format.std_formatter;;
let HOOK = ();;
if Sys.getenv "HOLLIGHT_USE_MODULE" = "1" then loads "absent.ml"
else loads "hol_lib.ml";;
loads "last.ml";;
"""


def release_3(folder, hook="file_loader"):
    folder.mkdir(parents=True, exist_ok=True)
    files = {
        "hol.ml": _RELEASE_3.replace("HOOK", hook),
        "hol_lib.ml": 'loads "first.ml";;\nloads "second.ml";;\nlet rest = second;;\n',
        "first.ml": "let first = 1;;",
        "second.ml": "let second = first;;",
        "last.ml": "let last = rest;;",
        "hol_loader.ml": "",
        "ocaml-hol": "",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    (folder / "ocaml-hol").chmod(0o755)
    return Installation(folder, folder / "ocaml-hol")


def loaded_files(hol_light, then=""):
    """Load the core under loading.ml, and return the files that its hook was given."""
    load = 'Loading.core (fun file -> Loading.report "loading" file; Loading.use file) ignore;;\n'
    process = subprocess.run(
        command_of(hol_light),
        input=script_of() + load + then,
        cwd=hol_light.folder,
        env=os.environ | variables_of(hol_light),
        capture_output=True,
        text=True,
        check=False,
    )
    log = LoadLog(hol_light)
    files = [path.name for _, path in log.reports(process.stdout.splitlines(keepends=True))]
    if process.returncode:
        raise log.failure("it stopped")
    return files


def test_the_variable_comes_before_opam_and_opam_before_debian(tmp_path, monkeypatch):
    named = release_3(tmp_path / "named")
    package = release_3(tmp_path / "switch" / "lib" / "hol_light")
    monkeypatch.setenv("HOLLIGHT_DIR", str(named.folder))
    monkeypatch.setenv("OPAM_SWITCH_PREFIX", str(tmp_path / "switch"))
    assert Installation.find() == named
    monkeypatch.delenv("HOLLIGHT_DIR")
    assert Installation.find() == package
    monkeypatch.setenv("OPAM_SWITCH_PREFIX", str(named.folder / "_opam"))
    assert Installation.find() == named
    named.toplevel.unlink()
    with pytest.raises(InputError, match="run make there"):
        Installation.find()


def test_the_core_of_release_3_is_listed_by_two_files(tmp_path):
    installation = release_3(tmp_path)
    assert installation.core_files() == ["first.ml", "second.ml", "last.ml"]
    lengths = installation.loaders_through("first.ml")
    ends = {path.name: path.read_text()[:n].splitlines()[-1] for path, n in lengths.items()}
    assert ends == {"hol.ml": 'else loads "hol_lib.ml";;', "hol_lib.ml": 'loads "first.ml";;'}


def test_release_3_loads_its_sources_through_our_hook(hol_light, tmp_path, monkeypatch):
    monkeypatch.setenv("HOLLIGHT_USE_MODULE", "1")
    installation = replace(release_3(tmp_path), toplevel=hol_light.toplevel)
    assert loaded_files(installation) == ["hol_lib.ml", "first.ml", "second.ml", "last.ml"]


def test_a_hook_that_is_not_called_is_an_error(hol_light, tmp_path):
    renamed = replace(release_3(tmp_path, hook="renamed"), toplevel=hol_light.toplevel)
    with pytest.raises(InputError, match=r"^hol\.ml: .* no longer loads files through"):
        loaded_files(renamed)
    installation = replace(release_3(tmp_path), toplevel=hol_light.toplevel)
    (tmp_path / "mine.ml").write_text("Loader.file_loader := Toploop.use_file Format.std_formatter")
    with pytest.raises(InputError, match=r"^mine\.ml: .* no longer loads files through"):
        loaded_files(installation, 'Loading.with_its_neighbours "mine.ml";;')


def test_the_load_path_comes_last_and_may_start_in_hol_lights_folder(tmp_path, monkeypatch):
    installation = release_3(tmp_path / "hol")
    (tmp_path / "hol" / "more").mkdir()
    for name in ("first.ml", "other.ml"):
        (tmp_path / "hol" / "more" / name).touch()
    monkeypatch.setenv("HOLLIGHT_LOAD_PATH", f"{tmp_path}/absent::$/more")
    assert find_file(Path("first.ml"), installation) == tmp_path / "hol" / "first.ml"
    assert find_file(Path("other.ml"), installation) == tmp_path / "hol" / "more" / "other.ml"
    with pytest.raises(InputError, match=r"no such file, here or in .*absent or .*more"):
        find_file(Path("none.ml"), installation)
