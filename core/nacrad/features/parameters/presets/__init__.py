"""The presets are parameter files that ship with nacrad, one for each published method."""

from pathlib import Path

from nacrad.refusal import Refusal

_FOLDER = Path(__file__).parent


def available() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def resolve(path: Path) -> Path:
    """Return the path of a parameter file. An existing file wins over a preset of its name."""
    if path.is_file() or path.suffix or len(path.parts) > 1:
        return path
    if path.name not in available():
        raise Refusal(
            "unreadable-file",
            f"{path} is neither a parameter file nor a preset.",
            f"Give a YAML file, or one of: {', '.join(available())}.",
        )
    return _FOLDER / f"{path.name}.yaml"
