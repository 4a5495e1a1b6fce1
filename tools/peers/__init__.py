"""The parts of `peer_table.py`. All but `ours` run in a peer's own environment, and import nothing of ours."""
