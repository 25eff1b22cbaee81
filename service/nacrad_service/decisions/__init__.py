"""These pure functions decide what follows from the facts. They touch no disk and no clock."""
