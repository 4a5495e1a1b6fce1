"""What every layer shares: errors, argument checks, robot facts, data files and plugin hooks."""
