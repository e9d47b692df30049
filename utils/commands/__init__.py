"""The iota_* commands, and the parts that other packages build their own commands from."""
