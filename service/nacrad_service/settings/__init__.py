"""The settings say how the service runs, and which other machines it talks to."""
