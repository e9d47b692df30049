"""PPO as a Task; `utils.gym` and the prover are two subclasses of it."""
