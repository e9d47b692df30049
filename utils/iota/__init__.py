"""IOTA: the SYN, ACK, WRK and TST roles, which share nothing but a directory."""
