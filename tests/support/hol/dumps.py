"""Making a ProofTrace dump as its authors do: with their patch, on a copy of HOL Light."""

import os
import shutil
import subprocess

from prooftrace.hol_light.loading import ML_FOLDER


def official_dump(hol_light, folder, through, then=""):
    """Dump the core up to and including the file `through`, and then the OCaml text `then`."""
    copy, dump = folder / "hol-light", folder / "dump"
    copy.mkdir()
    dump.mkdir()
    core = hol_light.core_files()
    plumbing = ("pa_j.cm?", "hol_loader.*", "bignum.cm?", "load_camlp5*.ml")
    sources = [path for pattern in plumbing for path in hol_light.folder.glob(pattern)]
    for path in [*sources, *(hol_light.folder / name for name in core[: core.index(through) + 1])]:
        shutil.copy(path, copy)
    patch = hol_light.folder / "ProofTrace" / "fusion.ml.diff"
    subprocess.run(["patch", "--quiet", "fusion.ml", patch], cwd=copy, check=True)
    for loader, length in hol_light.loaders_through(through).items():
        (copy / loader.name).write_bytes(loader.read_bytes()[:length])
    (copy / "then.ml").write_text(then)
    script = f"""
        #use "{ML_FOLDER}/libraries.ml";;
        #use "hol.ml";;
        #use "then.ml";;
        #use "{hol_light.folder}/ProofTrace/proofs.ml";;
        dump_theorems "../dump/prooftrace.theorems";;
        dump_proofs "../dump/prooftrace.proofs";;
        dump_names "../dump/prooftrace.names";;
    """
    subprocess.run(
        [*hol_light.command(), "-noinit"],
        input=script.encode(),
        cwd=copy,
        env=os.environ | hol_light.variables() | {"HOLLIGHT_DIR": str(copy)},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return dump
