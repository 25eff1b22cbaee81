"""Clinical values and outcomes: reading them, and choosing those that apply to a lesion."""
