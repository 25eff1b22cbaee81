"""This package reads clinical values and outcomes, for training and each way into the service."""

from nacrad.clinical.columns import check_dashes
from nacrad.clinical.faults import bad_value
from nacrad.clinical.headings import variable_name
from nacrad.clinical.variables import STANDARD, Variable
from nacrad.clinical.words import MISSING, UNSTATED, binary_value, canonical_class

__all__ = [
    "MISSING",
    "STANDARD",
    "UNSTATED",
    "Variable",
    "bad_value",
    "binary_value",
    "canonical_class",
    "check_dashes",
    "variable_name",
]
