"""What pyproject.toml cannot say: commands come from a table, and configs/ goes in the wheel."""

import runpy

from setuptools import find_packages, setup

TASKS = runpy.run_path("prooftrace/algorithms.py")["TASKS"]
ROLES = runpy.run_path("utils/commands/entry.py")["ROLES"]

# A command is the function of its name in one of these modules.
COMMANDS = {
    "prooftrace.entry": [
        "prooftrace_record",
        "prooftrace_check",
        "prooftrace_extract",
        "prooftrace_show",
        "prooftrace_eval",
        "prooftrace_compare",
        "prooftrace_statements",
        "prooftrace_suggest",
        "prooftrace_prove",
        "prooftrace_viewer",
        "prooftrace_scenario",
        "iota_sweep",
        *(f"prooftrace_{algorithm}_{role}" for algorithm in TASKS for role in ROLES),
    ],
    "th2vec.entry": ["th2vec_train", "th2vec_eval", "th2vec_embed"],
    "sat.entry": ["sat_generate", "sat_train", "sat_eval", "sat_solve"],
    "utils.commands.entry": [
        "iota_train",
        "iota_status",
        "iota_compare",
        *(f"iota_{role}" for role in ROLES),
    ],
}

setup(
    packages=[
        *find_packages(include=["prooftrace*", "sat*", "th2vec*", "utils*"]),
        "utils.configs",
    ],
    package_dir={"": ".", "utils.configs": "configs"},
    package_data={
        "": ["py.typed", "*.ml"],
        "prooftrace": ["data/*"],
        "prooftrace.viewer": ["static/*", "templates/*"],
        "sat": ["data/*"],
        "th2vec": ["data/*"],
        "utils.configs": ["*.json", "scenarios/*.json"],
    },
    entry_points={
        "console_scripts": [
            f"{name} = {module}:{name}" for module, names in COMMANDS.items() for name in names
        ]
    },
)
