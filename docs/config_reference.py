"""Prints docs/config.md from the settings classes. `make docs` writes it."""

import json

from prooftrace.commands.data import SCHEMA
from utils.config_file import MAX_BYTES, MAX_NESTING

HEAD = f"""# Config reference

<!-- Generated from the settings classes by `make docs`. -->

A config is one flat JSON object, in UTF-8 or UTF-16, of at most {MAX_BYTES // 2**20} MiB and \
{MAX_NESTING} levels.
Paths are relative to the working directory and may start with `~`. `RUN` is `run_dir/lm`.
`--set KEY=VALUE` overrides any key. A command refuses a key that it does not know, unless the key
belongs to another package (`th2vec_`, `sat_`) or to [your own Task](tasks.md) (`task_`).

| kind | meaning |
| --- | --- |
| live | may be [edited while the run goes on](running.md#tuning-a-running-job) |
| fixed | belongs to the run: changing it needs a new one |
| local | belongs to the process, and may differ between machines |

| key | kind | default | range | meaning |
| --- | --- | --- | --- | --- |"""

_BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}


def reference() -> str:
    lines, defaults = [HEAD], SCHEMA.defaults()
    for name, key in SCHEMA.keys.items():
        bounds = ", ".join(
            f"{sign} {getattr(limit, bound)}"
            for limit in key.info.metadata
            for bound, sign in _BOUNDS.items()
            if hasattr(limit, bound)
        )
        cells = f"`{name}`", key.kind, f"`{json.dumps(defaults[name])}`", bounds
        lines.append(f"| {' | '.join(cells)} | {key.info.description} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
