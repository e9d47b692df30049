"""Making a Task ready to run: its data, its device and its modules."""

import contextlib
import gc
import itertools
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
import xxhash
from torch import nn

from utils.errors import InputError
from utils.files import locked
from utils.loading import load_class
from utils.train.checkpoint import Checkpoint
from utils.train.optimization.precision import autocast
from utils.train.rollouts import RolloutStore
from utils.train.seeds import seed_everything, use_deterministic_kernels
from utils.train.settings import TaskSettings
from utils.train.task import AnyTask, Shard, Task
from utils.train.weights import load_modules, plain_name, plainly_named, state_of

_TRIES_FOR_A_BATCH = 1000
_GC_THRESHOLDS = (50_000, 20, 100)


def load_task_class(spec: str) -> type[AnyTask]:
    """Load a Task's class from `FILE.py:CLASS` or `MODULE:CLASS`, and check that it is complete."""
    task_class: type[AnyTask] = load_class(spec, Task)  # type: ignore[type-abstract]
    lacking = sorted(task_class.__abstractmethods__)
    if not hasattr(task_class, "name"):
        lacking.append("name")
    if lacking:
        raise InputError(f"{spec}: a Task must define {', '.join(lacking)}")
    return task_class


def assemble(
    task_class: type[AnyTask], settings: TaskSettings, device: str, resumed_fingerprint: str = ""
) -> AnyTask:
    """Make a Task, with its data prepared and its first weights."""
    task = _new_task(task_class, settings, device)
    task.resumed_fingerprint = resumed_fingerprint
    _prepare(task)
    _build(task)
    if task.late_buffers or _lazy_weights(task):
        _trace_one_batch(task)
    _finish(task)
    return task


def assemble_trained(
    task_class: type[AnyTask],
    settings: TaskSettings,
    path: Path,
    checkpoint: Checkpoint,
    with_data: bool,
) -> AnyTask:
    """Make a Task with a checkpoint's weights and assets, and with its data if asked."""
    task = _new_task(task_class, settings, settings.run.device)
    if with_data:
        _prepare(task)
    task.restore_assets(checkpoint.assets)
    _build(task)
    loaded = load_modules(task, checkpoint.weights, path)
    for name, module in task.modules.items():
        if name not in loaded and module.state_dict(keep_vars=True):
            raise InputError(f"{path}: lacks the module {name}")
    _finish(task)
    return task


def _new_task(task_class: type[AnyTask], settings: TaskSettings, device: str) -> AnyTask:
    if settings.train.augment_until is not None and not task_class.has("augment"):
        key = f"{task_class.prefix}_augment_until"
        raise InputError(f"{key} is set, but the Task {task_class.name} has no augment()")
    task = task_class(settings)
    task.device = usable_device(device)
    task.store = RolloutStore(Path(os.devnull), task.retention)  # Empty, until a Run gives its own.
    if task.device.type == "cuda" and settings.run.deterministic:
        use_deterministic_kernels()
    seed_everything(settings.run.seed, task.device)
    return task


def _prepare(task: AnyTask) -> None:
    run = task.settings.run
    # Runs in subfolders share whatever the Task keeps in run_dir.
    lock = run.run_dir / f".{task.name}.lock" if run.run_subdir else task.folder / ".prepare.lock"
    with locked(lock, "another process to make the data"):
        task.prepare()


def _build(task: AnyTask) -> None:
    seed_everything(task.settings.run.seed, task.device)
    task.modules = nn.ModuleDict(task.build()).to(task.device)
    task.late_buffers = {
        plain_name(f"{path}.{field}"): (module, field)
        for path, module in task.modules.named_modules()
        if not type(module).__module__.startswith("torch.")  # Its own layers' stay None.
        for field, buffer in module._buffers.items()
        if buffer is None and field not in module._non_persistent_buffers_set
    }


def _lazy_weights(task: AnyTask) -> list[str]:
    state = task.modules.state_dict(keep_vars=True)
    return [name for name, tensor in state.items() if nn.parameter.is_lazy(tensor)]


def _trace_one_batch(task: AnyTask) -> None:
    """Give lazy weights and empty buffers their shapes, alike in every process of a run."""
    seed = task.settings.run.seed
    with torch.no_grad(), tempfile.TemporaryDirectory() as folder:
        empty_store = task.store
        task.store = RolloutStore(Path(folder), task.retention)
        for batch in itertools.islice(task.batches("train", seed, Shard(), 0), _TRIES_FOR_A_BATCH):
            if batch is not None:
                task.loss(batch)
                break
            if task.has_actors():
                task.store.put(task.rollout(seed).records, 0)
        task.store = empty_store


def _finish(task: AnyTask) -> None:
    if lazy := _lazy_weights(task):
        raise InputError(
            f"the Task {task.name}: {lazy[0]} is lazy, and its first batch did not reach it; "
            "give that module its sizes"
        )
    task.trained = {name: list(group) for name, group in task.groups().items()}
    state = task.modules.state_dict()
    task.buffer_shapes = {
        plain_name(name): buffer.shape
        for name, buffer in task.modules.named_buffers()
        if name in state
    }
    _freeze_the_ungrouped(task)
    _check_vocabularies(task)
    task.modules.eval()


@contextlib.contextmanager
def inference(task: AnyTask) -> Iterator[None]:
    """Run the block in eval mode, without gradients, and in the configured precision."""
    task.modules.eval()
    with torch.no_grad(), autocast(task):
        yield


def tune_process(settings: TaskSettings) -> None:
    """Set torch's threads and the garbage collector, once our process's imports are done."""
    torch.set_num_threads(settings.run.threads)
    # Searching for cycles among torch's objects, again and again, costs a Task written in Python
    # a tenth of its time.
    gc.freeze()
    gc.set_threshold(*_GC_THRESHOLDS)


def model_hash(task: AnyTask, rename: Callable[[str], str] = plain_name) -> str:
    """Hash the weights' names, shapes and types, the groups' sizes, and the vocabularies."""
    weights = [
        (rename(name), *value.shape, value.dtype)
        for name, value in task.modules.state_dict().items()
        if plain_name(name) not in task.late_buffers
    ]
    groups = [(name, [weight.numel() for weight in group]) for name, group in task.trained.items()]
    tokens = [(rename(name), *vocabulary) for name, vocabulary in task.vocabularies().items()]
    return xxhash.xxh64_hexdigest(repr((weights + tokens, groups)).encode())


def usable_device(name: str) -> torch.device:
    """Return a torch device, or raise InputError if this machine lacks it."""
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(f"device {name}: torch sees {torch.cuda.device_count()} CUDA devices here")
    return device


def _freeze_the_ungrouped(task: AnyTask) -> None:
    owners: dict[nn.Parameter, str] = {}
    for name, group in task.trained.items():
        if not group:
            raise InputError(f"the Task {task.name}: its group {name} has no parameters")
        for weight in group:
            if weight in owners:
                raise InputError(
                    f"the Task {task.name}: a parameter is in both {owners[weight]} and {name}"
                )
            owners[weight] = name
    for weight in task.modules.parameters():
        weight.requires_grad_(weight in owners)


def _check_vocabularies(task: AnyTask) -> None:
    weights = state_of(task)
    for name, tokens in plainly_named(task.vocabularies()).items():
        if name not in weights or weights[name].shape[:1] != (len(tokens),):
            raise InputError(
                f"the Task {task.name}: it has a vocabulary of {len(tokens)} tokens for {name}, "
                "but no such weight with so many rows"
            )
