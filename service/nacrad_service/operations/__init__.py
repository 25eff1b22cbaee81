"""Each thing that a user can do stands here once, for the command line and HTTP alike."""
