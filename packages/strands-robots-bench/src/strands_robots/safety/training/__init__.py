"""`train` learns, checkpoints, exports and evaluates. Only `settings` and `tasks` import without torch."""
