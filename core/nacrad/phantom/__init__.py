"""Generated breast CT and MR studies with a planted signal. They resemble no real patient."""

MANUFACTURER = "nacrad phantom"
