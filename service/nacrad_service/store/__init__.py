"""What the service keeps: the data folder and its database."""
