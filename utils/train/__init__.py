"""The Task contract, and the parts that every way of running a Task shares."""
