"""Policy providers and the video writer. Each module imports its own heavy library."""
