"""Cross-fold training: one run for each part of the training data that is held out."""

from utils.config import Config
from utils.train.settings import DatasetSettings, SourceSettings
from utils.train.task import AnyTask


def fold_configs(task_class: type[AnyTask], config: Config) -> list[Config]:
    """Return a config for each fold, or none unless the config has `folds` and names no `fold`."""
    settings = config.section(task_class.settings_class)
    if not isinstance(settings, DatasetSettings) or settings.sources.fold:
        return []
    key = config.schema.name_of(SourceSettings, "fold")
    count = settings.sources.folds or 0
    return [config.taking("fixed", {key: fold + 1}) for fold in range(count)]
