"""The settings of the four roles, mounted under each Task's prefix."""

from utils.config import Settings, UserPath, live, local


class IotaSettings(Settings):
    prefix = "{task}_iota_"

    sync_dir: UserPath | None = local(None, "What the roles share; by default RUN/sync.")
    min_update_count: int = live(1, "Updates that SYN waits for before a step.", ge=1)
    max_staleness: int = live(8, "Versions by which an update may lag and still be used.", ge=0)
    test_interval: int = live(100, "TST scores at each multiple of this many steps.", ge=1)
    final_test_seconds: float = live(
        30.0, "How long a run that has ended waits for TST to score its last weights.", ge=0
    )
    heartbeat_timeout: float = local(10.0, "Seconds of silence that mean a process is dead.", ge=1)
