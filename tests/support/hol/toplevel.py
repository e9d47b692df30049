"""An unmodified HOL Light, loaded once. Each file runs in a fork, so none affects the next."""

import contextlib
import os
import subprocess

import psutil

from prooftrace.hol_light.loading import ML_FOLDER, script_of
from prooftrace.hol_light.resident import HUGE_PAGES, SCRIPT_FILES, session_at
from prooftrace.hol_light.session import GoneError
from tests.support.hol.releases import in_symbols
from tests.support.processes import SCRIPTS, eventually, is_running

_DONE = "the fork has ended"

# The core is compiled as a resident compiles it, and with little collecting, which is quicker.
_LOAD_CORE = """
let () =
  let overhead = (Gc.get ()).Gc.space_overhead and debug = !Clflags.debug in
  Gc.set { (Gc.get ()) with Gc.space_overhead = 400 };
  Clflags.debug := false;
  let print = !Toploop.print_out_phrase in
  Toploop.print_out_phrase := (fun formatter -> function
    | Outcometree.Ophr_exception _ as phrase -> print formatter phrase
    | _ -> ());
  ignore (Toploop.use_file Format.std_formatter (Sys.getenv "HOLLIGHT_DIR" ^ "/hol.ml"));
  Toploop.print_out_phrase := print;
  Clflags.debug := debug;
  Gc.set { (Gc.get ()) with Gc.space_overhead = overhead };;
"""

_IN_A_FORK = f"""
let in_a_fork file =
  Format.print_flush (); flush_all ();
  match Unix.fork () with
  | 0 -> (try loadt file with _ -> ()); Format.print_flush (); exit 0
  | child -> ignore (Unix.waitpid [] child); Format.printf "@.%s@." "{_DONE}";;
"""

# The resident's script is in plain OCaml, and the files that it loads are in HOL Light's syntax.
_BECOME_RESIDENT = """
let () = Format.print_flush (); flush_all (); match Unix.fork () with
  | 0 ->
      ignore (Unix.setsid ());
      let log = Unix.descr_of_out_channel (open_out "{log}") in
      Unix.dup2 log Unix.stdout; Unix.dup2 log Unix.stderr;
      Unix.dup2 (Unix.descr_of_in_channel (open_in Filename.null)) Unix.stdin;
      Sys.chdir "/";
      List.iter (fun (name, text) -> Unix.putenv name text) [{variables}];
      let hol_syntax = !Toploop.parse_use_file in
      let once source = Toploop.parse_use_file := hol_syntax; Parse.use_file source in
      Toploop.parse_use_file := once;
      ignore (Toploop.use_file Format.std_formatter "{script}");
      exit 0
  | pid -> Format.printf "@.%d@." pid;;
"""


class Toplevel:
    """HOL Light as a user starts it, with our commands on its PATH."""

    def __init__(self, installation, folder):
        self._installation = installation
        self._folder = folder
        (folder / "core.ml").write_text((ML_FOLDER / "libraries.ml").read_text() + _LOAD_CORE)
        variables = installation.variables() | {"PATH": f"{SCRIPTS}:{os.environ['PATH']}"}
        self._process = subprocess.Popen(
            [*installation.command(), "-error-style", "short", "-init", "core.ml"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=HUGE_PAGES | os.environ | variables,
            errors="replace",
        )
        if "let set_color_printer" in (installation.folder / "hol.ml").read_text():
            self._process.stdin.write("set_color_printer false;;\n")
        self._process.stdin.write(_IN_A_FORK)
        started = self.loadt("let is_loaded = length !theorems > 0;;")
        assert started[-1] == "val is_loaded : bool = true", started

    def loadt(self, text):
        """Load the text as a file, and return the lines that HOL Light prints.

        Theorems are written with symbols, whichever release has printed them.
        """
        (self._folder / "file.ml").write_text(text)
        self._process.stdin.write('let () = in_a_fork "file.ml";;\n')
        self._process.stdin.flush()
        lines = []
        while (line := self._process.stdout.readline()) != _DONE + "\n":
            assert line, f"HOL Light stopped: {lines[-10:]}"
            if line.strip("# \n"):
                lines.append(line.removeprefix("# ").rstrip())
        return [in_symbols(line) if "|- " in line else line for line in lines]

    def fork_into(self, resident):
        """Start `resident` as a fork of this HOL Light, which saves a second load of the core.

        The fork runs the resident's own script. Only the hol.ml that this loads is another:
        it defines the functions that load files, for the script to take over, and loads no file.
        """
        folder = self._folder / "resident"
        folder.mkdir(exist_ok=True)
        (folder / "hol.ml").write_text(self._loading_functions())
        (folder / "script.ml").write_text(script_of(*SCRIPT_FILES))
        variables = resident.core_variables() | {"HOLLIGHT_DIR": folder}
        *_, pid = self.loadt(
            _BECOME_RESIDENT.format(
                log=resident.log_path,
                script=folder / "script.ml",
                variables="; ".join(f'"{name}", "{text}"' for name, text in variables.items()),
            )
        )
        fork = psutil.Process(int(pid))

        def answers():
            assert is_running(fork), resident.log_path.read_text()
            with contextlib.suppress(GoneError), session_at(resident.socket_path):
                return True
            return False

        eventually(answers, "the forked resident to answer")

    def _loading_functions(self):
        if (self._installation.folder / "hol_loader.ml").exists():
            return "include Hol_loader;;"
        loader = (self._installation.folder / "hol.ml").read_text()
        functions = loader[loader.index("let load_on_path") : loader.index('loads "system.ml"')]
        return f"let use_file (file : string) = ();;\n{functions}"

    def close(self):
        self._process.kill()
        self._process.communicate()
