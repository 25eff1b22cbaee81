"""Training's commands import their work when they run, so that help comes at once."""
