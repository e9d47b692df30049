"""Making a ProofTrace dump as its authors do: with their patch, on a copy of HOL Light."""

import os
import shutil
import subprocess


def official_dump(hol_light, folder, through, then=""):
    """Dump the core up to and including the file `through`, and then the OCaml text `then`."""
    copy, dump = folder / "hol-light", folder / "dump"
    copy.mkdir()
    dump.mkdir()
    core = hol_light.core_files()
    for name in [*core[: core.index(through) + 1], "pa_j.cmo", "pa_j.cmi"]:
        shutil.copy(hol_light.folder / name, copy)
    patch = hol_light.folder / "ProofTrace" / "fusion.ml.diff"
    subprocess.run(["patch", "--quiet", "fusion.ml", patch], cwd=copy, check=True)
    before, last, _ = (hol_light.folder / "hol.ml").read_text().partition(f'loads "{through}";;')
    (copy / "hol.ml").write_text(before + last)
    (copy / "then.ml").write_text(then)
    script = f"""
        #use "hol.ml";;
        #use "then.ml";;
        #use "{hol_light.folder}/ProofTrace/proofs.ml";;
        dump_theorems "../dump/prooftrace.theorems";;
        dump_proofs "../dump/prooftrace.proofs";;
        dump_names "../dump/prooftrace.names";;
    """
    subprocess.run(
        [hol_light.toplevel, "-noinit"],
        input=script.encode(),
        cwd=copy,
        env=os.environ | {"HOLLIGHT_DIR": str(copy)},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return dump
