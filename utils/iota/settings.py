"""The settings of the four roles, mounted under each Task's prefix."""

from utils.config import Settings, UserPath, live, local


class IotaSettings(Settings):
    """The `*_iota_` keys: when SYN steps, how often TST scores, and how the roles keep in touch."""

    prefix = "{task}_iota_"

    sync_dir: UserPath | None = local(None, "What the roles share; by default RUN/sync.")
    min_update_count: int = live(1, "Updates that SYN waits for before a step.", ge=1)
    max_wait_seconds: float = live(2.0, "After this long, SYN steps on fewer updates.", ge=0)
    max_staleness: int = live(8, "Versions by which an update may lag and still be used.", ge=0)
    max_pending: int = live(
        2, "Updates of one ACK that may wait for SYN; with 1, it waits for each step.", ge=1, le=2
    )
    bfloat16_gradients: bool = live(False, "Halves each update's file; sums stay in float32.")
    durable_weights: bool = live(
        True, "Syncs each step's weights to the disk; else a power cut goes back to a checkpoint."
    )
    test_interval: int = live(100, "TST scores at each multiple of this many steps.", ge=1)
    final_test_seconds: float = live(
        30.0, "How long SYN waits for TST to score the last weights; then it does so itself.", ge=0
    )
    heartbeat_timeout: float = local(10.0, "Seconds of silence that mean a process is dead.", ge=1)
    heartbeat_interval: float = local(
        0.25, "Seconds between heartbeats; at most a quarter of the time-out counts.", ge=0.01
    )
    hang_seconds: float = local(
        3600.0,
        "A launched role that spends longer on one piece of work is restarted; 0 for never.",
        ge=0,
        le=1e7,
    )
    log_updates: bool = local(False, "Logs every update that is pushed or set aside.")
    poll_seconds: float = local(
        0.02, "The longest pause between two looks at the directory.", ge=0.0001, le=0.5
    )
