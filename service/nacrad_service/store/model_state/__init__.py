"""These modules keep the changes of the live model and the models' faults, for models.py."""
