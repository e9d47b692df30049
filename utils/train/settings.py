"""The settings that every Task has."""

from pathlib import Path

from utils.config import Settings, UserPath, fixed, live, local

_DEVICE = r"^(cpu|cuda(:\d+)?)$"


class RunSettings(Settings):
    prefix = ""

    device: str = local("cpu", "Where torch computes: cpu, cuda or cuda:N.", pattern=_DEVICE)
    threads: int = local(1, "Threads of torch in each process.", ge=1, le=1024)
    seed: int = fixed(0, "Seeds the first weights and the order of the data.", ge=0, lt=2**32)
    run_dir: UserPath = local(Path("runs"), "Each Task keeps its run in a folder under this one.")
    tensorboard_log_dir: UserPath | None = local(None, "Curves; by default RUN/tensorboard.")


class TrainSettings(Settings):
    learning_rate: float = live(1e-3, "Adam's rate, before the schedule.", ge=0, le=1000)
    learning_rate_ramp_up: int = fixed(0, "Steps over which the rate rises from zero.", ge=0)
    learning_rate_period: int = fixed(0, "Steps in each cosine period; 0 keeps the rate.", ge=0)
    learning_rate_annealing: float = fixed(
        1.0, "Each period starts at this share of the last one's peak.", gt=0, le=1
    )
    batch_size: int = live(64, "Examples in a batch.", ge=1, le=2**20)
    grad_norm_max: float = live(1.0, "Clips each optimizer's gradient; 0 for none.", ge=0)
    checkpoint_seconds: float = live(60.0, "Time between checkpoints.", gt=0)


class PlaceSettings(Settings):
    save_dir: UserPath | None = local(None, "Checkpoints; by default RUN/checkpoints.")
    load_dir: UserPath | None = local(
        None, "A run's folder or a checkpoint that gives a new run its first weights."
    )


class StoreSettings(Settings):
    rollout_dir: UserPath | None = local(None, "The rollout store; by default SYNC_DIR/rollouts.")


class TaskSettings(Settings):
    """Subclass it to add a Task's own keys, or to give these sections other defaults."""

    run: RunSettings = RunSettings()
    train: TrainSettings = TrainSettings()
    places: PlaceSettings = PlaceSettings()
    store: StoreSettings = StoreSettings()

    def run_folder(self, task_name: str) -> Path:
        return self.run.run_dir / task_name

    def checkpoint_folder(self, task_name: str) -> Path:
        return self.places.save_dir or self.run_folder(task_name) / "checkpoints"

    def tensorboard_folder(self, task_name: str) -> Path:
        return self.run.tensorboard_log_dir or self.run_folder(task_name) / "tensorboard"
