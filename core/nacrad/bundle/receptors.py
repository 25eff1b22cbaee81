"""The hormone receptor status follows from ER and PR, in the service and in `evaluate` alike."""

import math


def hormone_receptor(er: float, pr: float, stated: float = math.nan) -> float:
    """Return HR as 1 or 0, or NaN if it is unknown or if `stated` contradicts ER and PR.

    HR is positive if ER or PR is, and negative only if both are known to be.
    """
    if 1 not in (er, pr) and (math.isnan(er) or math.isnan(pr)):
        return stated
    derived = float(1 in (er, pr))
    return derived if math.isnan(stated) or stated == derived else math.nan
