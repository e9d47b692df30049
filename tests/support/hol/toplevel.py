"""An unmodified HOL Light, loaded once. Each file runs in a fork, so none affects the next."""

import os
import subprocess

from tests.support.processes import SCRIPTS

_DONE = "the fork has ended"
_SETUP = f"""
#load "unix.cma";;
let in_a_fork file =
  Format.print_flush (); flush_all ();
  match Unix.fork () with
  | 0 -> (try loadt file with _ -> ()); Format.print_flush (); exit 0
  | child -> ignore (Unix.waitpid [] child); Format.printf "@.%s@." "{_DONE}";;
"""


class Toplevel:
    def __init__(self, installation, folder):
        self._folder, path = folder, f"{SCRIPTS}:{os.environ['PATH']}"
        self._process = subprocess.Popen(
            [installation.toplevel, "-init", installation.folder / "hol.ml"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=os.environ | {"HOLLIGHT_DIR": str(installation.folder), "PATH": path},
            errors="replace",
        )
        self._process.stdin.write(_SETUP)
        self.loadt("")

    def loadt(self, text):
        """The lines that HOL Light prints."""
        (self._folder / "file.ml").write_text(text)
        self._process.stdin.write('let () = in_a_fork "file.ml";;\n')
        self._process.stdin.flush()
        lines = []
        while (line := self._process.stdout.readline()) != _DONE + "\n":
            assert line, f"HOL Light stopped: {lines[-10:]}"
            if line.strip("# \n"):
                lines.append(line.removeprefix("# ").rstrip())
        return lines

    def close(self):
        self._process.kill()
        self._process.communicate()
