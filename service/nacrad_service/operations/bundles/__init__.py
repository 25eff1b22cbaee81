"""These modules say what a bundle holds, how it would serve, and whether its copy is sound."""
