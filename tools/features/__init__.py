"""The parts of `feature_table.py`."""
