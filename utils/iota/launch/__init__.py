"""Starting the roles and keeping them alive: on this machine, on Ray or under Slurm."""
