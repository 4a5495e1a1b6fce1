"""What `train` does: it learns, checkpoints, exports and evaluates. Only `settings` imports without torch."""
