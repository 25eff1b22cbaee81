"""The service reads the machine's two clocks here, so that a simulation can put in its own."""

import time


class Clock:
    def wall(self) -> float:
        """Return the seconds since 1970. Someone can set this clock, so it only dates things."""
        return time.time()

    def ticks(self) -> float:
        """Return seconds that only ever pass at their own pace. Periods are measured in these."""
        return time.monotonic()
