"""The sync directory, heartbeats and ownership: what the Learner and the IOTA roles both use."""
