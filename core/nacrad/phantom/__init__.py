"""Phantoms are generated breast CT and MR studies with a planted signal, of no real patient."""

MANUFACTURER = "nacrad phantom"
