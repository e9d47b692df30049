"""PPO on any Gymnasium environment, which is what `--env` runs."""
