"""These functions say whether a case still holds its images, and what it knows once they go."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Hold:
    idle_since: float  # its last input, result or delivery
    holds_images: bool = True
    purged_images: int = 0  # With fewer than these, its stored measurements are used.
    purged_others: int = 0  # This is the same, of other series.

    def is_purged(self, images: int, others: int | None) -> bool:
        """Images that the case has let go can vanish at any moment, and count as gone."""
        lacks_others = others is not None and others < self.purged_others
        return not self.holds_images or images < self.purged_images or lacks_others


def active(hold: Hold, now: float) -> Hold:
    return replace(hold, idle_since=max(hold.idle_since, now))


def with_input(hold: Hold, now: float) -> Hold:
    return replace(active(hold, now), holds_images=True)


def measured_anew(hold: Hold, now: float) -> Hold:
    return Hold(max(hold.idle_since, now))


def released(hold: Hold, images: int, others: int, is_measured: bool) -> Hold:
    """Any image may cure a refusal. Only as many as before are sure to improve on a result."""
    if not is_measured:
        images, others = 1, 0
    return Hold(
        hold.idle_since, False, max(hold.purged_images, images), max(hold.purged_others, others)
    )
