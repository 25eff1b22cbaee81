"""A generated patient has the traits of a tumour, clinical variables and an outcome."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Patient:
    seed: int
    number: int
    diameter: float  # mm
    # Standard normal scores.
    enhancement: float
    heterogeneity: float
    irregularity: float
    er: bool
    pr: bool
    her2: bool
    age: int
    grade: int
    nodal_status: int
    responded: bool

    @classmethod
    def generate(cls, seed: int, number: int) -> "Patient":
        """Generate a patient whose outcome follows the planted signal.

        Bright, even and round tumours respond, as do those that are ER-, HER2+ or of grade 3.
        """
        random = np.random.default_rng([seed, number, 0])
        enhancement, heterogeneity, irregularity = random.normal(size=3).clip(-2.5, 2.5).tolist()
        er, her2 = bool(random.random() < 0.6), bool(random.random() < 0.3)
        grade = int(random.choice([1, 2, 3], p=[0.1, 0.45, 0.45]))
        log_odds = (
            0.9
            + 0.9 * enhancement
            - 1.1 * heterogeneity
            - 0.5 * irregularity
            - 1.5 * er
            + 1.4 * her2
            + 0.6 * (grade - 2)
        )
        return cls(
            seed=seed,
            number=number,
            diameter=float(random.uniform(24, 50)),
            enhancement=enhancement,
            heterogeneity=heterogeneity,
            irregularity=irregularity,
            er=er,
            pr=bool(random.random() < (0.75 if er else 0.1)),
            her2=her2,
            age=int(np.clip(random.normal(52, 11), 25, 85)),
            grade=grade,
            nodal_status=int(random.choice(4, p=[0.25, 0.5, 0.15, 0.1])),
            responded=bool(random.random() < 1 / (1 + math.exp(-log_odds))),
        )

    @property
    def id(self) -> str:
        return f"PHANTOM-{self.seed}-{self.number:04d}"

    def random(self) -> np.random.Generator:
        """Return the random generator for the patient's images."""
        return np.random.default_rng([self.seed, self.number, 1])

    def record(self) -> dict[str, str | float]:
        status = {True: "positive", False: "negative"}
        return {
            "patient_id": self.id,
            "er": status[self.er],
            "pr": status[self.pr],
            "her2": status[self.her2],
            "age": self.age,
            "tumour_size": round(self.diameter),
            "grade": self.grade,
            "nodal_status": self.nodal_status,
            "response": int(self.responded),
        }
