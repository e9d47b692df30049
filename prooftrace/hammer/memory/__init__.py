"""What the proofs that HOL Light has loaded did on goals like a given one."""
