"""Trains Sample Factory's APPO, under its own Python. Its argument is a JSON file with the job.

It writes result.json in the working directory, with `marks` of the time and the steps learned from.
"""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path
from typing import Any

import gymnasium
from sample_factory.algo.utils.misc import LEARNER_ENV_STEPS
from sample_factory.cfg.arguments import parse_full_cfg, parse_sf_args
from sample_factory.envs.env_utils import register_env
from sample_factory.train import make_runner


def make_environment(name: str, *_: object, **__: object) -> gymnasium.Env[Any, Any]:
    return gymnasium.make(name)


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text())
    register_env(job["env"], make_environment)
    words = [f"--env={job['env']}", f"--seed={job['seed']}", "--device=cpu", "--train_dir=train"]
    words += [f"--train_for_env_steps={job['steps']}", *job["options"]]
    _, runner = make_runner(parse_full_cfg(parse_sf_args(words)[0], words))
    marks = []
    runner.policy_msg_handlers[LEARNER_ENV_STEPS].append(
        lambda _, message, __: marks.append((time.time(), message[LEARNER_ENV_STEPS]))
    )
    if runner.init() or runner.run():
        sys.exit(1)
    Path("result.json").write_text(json.dumps({"marks": marks}))


if __name__ == "__main__":
    main()
