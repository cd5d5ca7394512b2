"""From settings to jobs and their keys. Nothing here imports torch."""
