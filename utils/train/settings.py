"""The settings that every Task has."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, JsonValue, PositiveInt, model_validator

from utils.config import Schema, Settings, UserPath, fixed, live, local
from utils.iota.settings import IotaSettings

_DEVICE = r"^(cpu|cuda(:[1-9]?[0-9])?)$"  # torch keeps the number in a signed byte.


def _device_of(role: str) -> str | None:
    device: str | None = local(None, f"{role}'s device, in place of `device`.", pattern=_DEVICE)
    return device


class RunSettings(Settings):
    """The global keys, which have no prefix: devices, the seed and folders."""

    prefix = ""

    device: str = local("cpu", "Where torch computes: cpu, cuda or cuda:N.", pattern=_DEVICE)
    syn_device: str | None = _device_of("SYN")
    ack_device: str | None = _device_of("ACK")
    wrk_device: str | None = _device_of("WRK")
    tst_device: str | None = _device_of("TST")
    precision: Literal["float32", "bfloat16", "float16"] = local(
        "float32", "Of the forward pass: float32, or mixed with bfloat16 or float16."
    )
    threads: int = local(
        1, "Of torch, in each process; if unset, a launcher divides the cores.", ge=1, le=1024
    )
    deterministic: bool = local(
        True, "On CUDA: only deterministic kernels, so that a seed decides the weights; slower."
    )
    seed: int = fixed(0, "Seeds the first weights and the order of the data.", ge=0, lt=2**32)
    run_dir: UserPath = local(Path("runs"), "Each Task keeps its run in a folder under this one.")
    run_subdir: UserPath | None = local(
        None, "Puts the run in this folder under run_dir, whose caches it shares, as a sweep does."
    )
    tensorboard_log_dir: UserPath | None = local(None, "Event files; by default RUN/tensorboard.")

    def device_of(self, role: str) -> str:
        return getattr(self, f"{role}_device", None) or self.device


class TrainSettings(Settings):
    """The optimizer, its schedule and the batch size, for the Learner and for the roles."""

    optimizer: Annotated[str, AfterValidator(lambda name: name.lower())] = fixed(
        "adam", "One of torch.optim's, such as adam, adamw, sgd, rmsprop or muon."
    )
    optimizer_args: dict[str, JsonValue] = fixed({}, "Its own arguments, such as `eps`.")
    momentum: float = live(
        0.9, "SGD's momentum, or the first beta of Adam and its kin.", ge=0, lt=1
    )
    weight_decay: float = live(0.0, "Decoupled for adamw, and otherwise an L2 penalty.", ge=0)
    learning_rate: float = live(1e-3, "The schedule's peak.", ge=0, le=1000)
    learning_rate_schedule: Literal["cosine", "one_cycle"] = fixed(
        "cosine", "cosine, period after period, or one_cycle, which lasts one period."
    )
    learning_rate_ramp_up: int = fixed(0, "Steps over which the rate rises.", ge=0)
    learning_rate_period: int = fixed(0, "Steps in a period; 0 keeps the rate.", ge=0)
    learning_rate_annealing: float = fixed(
        1.0, "Each period starts at this share of the last one's peak.", gt=0, le=1
    )
    learning_rate_milestones: tuple[PositiveInt, ...] = fixed(
        (), "Steps after each of which the rate is multiplied by the decay."
    )
    learning_rate_decay: float = fixed(0.1, "The factor at each milestone.", gt=0, le=1)
    batch_size: int = live(64, "Examples in a batch.", ge=1, le=2**20)
    grad_norm_max: float = live(1.0, "Clips each optimizer's gradient; 0 for none.", ge=0)
    augment_until: int | None = live(
        None, "For a Task that augments: the step at which a last stage without it begins.", ge=0
    )
    checkpoint_seconds: float = live(60.0, "Time between checkpoints.", gt=0)

    @model_validator(mode="after")
    def _one_cycle_has_a_length(self) -> Self:
        if self.learning_rate_schedule == "one_cycle":
            if self.learning_rate_period <= self.learning_rate_ramp_up:
                raise ValueError("one_cycle needs a learning_rate_period longer than the ramp-up")
            if self.learning_rate_annealing != 1:
                raise ValueError("one_cycle has one period, and so no learning_rate_annealing")
        return self


class LearnerSettings(Settings):
    """The keys that only the Learner reads. The roles have their own, which start with `iota_`."""

    accumulation_step_count: int = live(1, "Learner: batches joined into one step.", ge=1)
    validation_interval: int = live(1000, "Learner: steps between validations; 0 for none.", ge=0)
    validation_epochs: int = live(1, "Learner: epochs between validations; 0 for none.", ge=0)
    patience: int = live(
        0, "Learner: stop after this many validations with no better score; 0 never does.", ge=0
    )
    rollout_interval: int = live(
        1, "Learner: steps between rollouts; with 0 it acts only when it lacks a batch.", ge=0
    )
    log_interval: int = live(50, "Learner: steps that one point of a curve is a mean of.", ge=1)
    histogram_interval: int = live(
        1000, "Learner: steps between histograms of the weights; 0 for none.", ge=0
    )
    preview_interval: int = live(
        1000, "Learner: steps between previews, if the Task draws any; 0 for none.", ge=0
    )
    mirror: str | None = local(
        None, "Learner: an fsspec URL that keeps a copy of the run, as run_dir does.", min_length=1
    )
    mirror_timeout: float = local(
        60.0, "Learner: seconds to wait for the mirror at the start and at the end.", gt=0, le=1e6
    )


class SourceSettings(Settings):
    """The keys of a Task that reads its examples from files."""

    train_files: tuple[UserPath, ...] = local((), "The sources of training examples.")
    validation_files: tuple[UserPath, ...] = local((), "In place of a share of those.")
    test_files: tuple[UserPath, ...] = local((), "The sources of test examples.")
    validation_share: float = fixed(
        0.1, "Held out of train if there are no validation files; 0 for none.", ge=0, lt=1
    )
    folds: int | None = fixed(
        None, "Cross-fold training: parts of train that are held out in turn.", ge=2, le=100
    )
    fold: int | None = fixed(None, "The one part that this run holds out.", ge=1)
    max_train_examples: int | None = fixed(None, "Takes a fixed random sample.", ge=1)
    max_validation_examples: int | None = fixed(None, "Takes a fixed random sample.", ge=1)
    max_test_examples: int | None = local(None, "Takes a fixed random sample.", ge=1)
    preload: bool = local(False, "Reads every example once, and keeps it in memory.")
    loader_workers: int = local(0, "Processes that make batches ahead.", ge=0, le=256)

    @model_validator(mode="after")
    def _folds_divide_train(self) -> Self:
        if self.fold and self.fold > (self.folds or 0):
            raise ValueError(f"fold {self.fold} needs folds to be at least {max(self.fold, 2)}")
        if self.folds and self.validation_files:
            raise ValueError("folds validate on parts of train, and so take no validation_files")
        return self

    def files(self, split: str) -> tuple[Path, ...]:
        files: tuple[Path, ...] = getattr(self, f"{split}_files")
        return files

    def cap(self, split: str) -> int | None:
        cap: int | None = getattr(self, f"max_{split}_examples")
        return cap


class PlaceSettings(Settings):
    """Where checkpoints are saved, and where a new run's first weights come from."""

    save_dir: UserPath | None = local(None, "Checkpoints; by default RUN/checkpoints.")
    load_dir: UserPath | None = local(
        None, "A run's folder, a checkpoint or a bundle that gives a new run its first weights."
    )


class StoreSettings(Settings):
    """Where rollouts are stored."""

    rollout_dir: UserPath | None = local(None, "The rollout store; by default SYNC_DIR/rollouts.")


class TaskSettings(Settings):
    """A Task's settings. Subclass it to add keys, or to give these sections other defaults."""

    companions = (IotaSettings,)

    run: RunSettings = RunSettings()
    train: TrainSettings = TrainSettings()
    learner: LearnerSettings = LearnerSettings()
    places: PlaceSettings = PlaceSettings()
    store: StoreSettings = StoreSettings()

    def folder_name(self, task_name: str) -> str:
        """Name the run's folder. A Task may add to its own name, after a hyphen."""
        return task_name

    def run_folder(self, task_name: str) -> Path:
        return self.run.run_dir / (self.run.run_subdir or "") / self.folder_name(task_name)

    def checkpoint_folder(self, task_name: str) -> Path:
        return self.places.save_dir or self.run_folder(task_name) / "checkpoints"

    def tensorboard_folder(self, task_name: str) -> Path:
        return self.run.tensorboard_log_dir or self.run_folder(task_name) / "tensorboard"


_STOCK_SECTIONS = (
    RunSettings,
    TrainSettings,
    LearnerSettings,
    SourceSettings,
    PlaceSettings,
    StoreSettings,
    IotaSettings,
)


_LOCAL_FIELDS_OF_THE_EXPERIMENT = (
    "precision",
    "load_dir",
    "train_files",
    "validation_files",
    "test_files",
)


def own_keys(schema: Schema) -> list[str]:
    """List the keys that a Task adds to those that this package declares."""
    return [
        name
        for name, key in schema.keys.items()
        if not any(
            issubclass(key.section, stock) and key.field in stock.model_fields
            for stock in _STOCK_SECTIONS
        )
    ]


def experiment_keys(schema: Schema) -> list[str]:
    """List the keys that may change what a run learns: all but devices, time-outs and places."""
    own = own_keys(schema)
    return [
        name
        for name, key in schema.keys.items()
        if key.kind != "local" or name in own or key.field in _LOCAL_FIELDS_OF_THE_EXPERIMENT
    ]


class DatasetSettings(TaskSettings):
    """The settings of a DatasetTask."""

    sources: SourceSettings = SourceSettings()

    def run_folder(self, task_name: str) -> Path:
        """Return the run's folder. Each fold is a run of its own."""
        fold = self.sources.fold
        return super().run_folder(f"{task_name}-fold-{fold}" if fold else task_name)

    def checkpoint_folder(self, task_name: str) -> Path:
        return self._apart(super().checkpoint_folder(task_name), self.places.save_dir)

    def tensorboard_folder(self, task_name: str) -> Path:
        return self._apart(super().tensorboard_folder(task_name), self.run.tensorboard_log_dir)

    def _apart(self, folder: Path, named: Path | None) -> Path:
        """Give each fold a subfolder of a folder that the user has named for all of them."""
        return folder / f"fold-{self.sources.fold}" if named and self.sources.fold else folder
