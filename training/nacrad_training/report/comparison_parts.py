"""This module puts a comparison into words, rows and figures, for whichever report holds it."""

from nacrad_training.report import plots
from nacrad_training.report.wording import METRICS, Verdict, interval, p_text, signed_interval
from nacrad_training.validation.comparison import ComparedModel, Comparison
from nacrad_training.validation.inference import ALPHA

_IN_BRIEF = "auc", "balanced_accuracy", "brier"


def verdicts(comparison: Comparison) -> list[Verdict]:
    name, entry = comparison.leader, comparison.entries[comparison.leader]
    above_chance = [other for other, found in comparison.entries.items() if _beats_chance(found)]
    own = [pair for pair in comparison.pairs if pair.better == name]
    beaten = [p.worse for p in own if p.adjusted < ALPHA and p.difference.auc.value > 0]
    lead = f"The highest AUC is that of {name}, {interval(entry.validation.metrics['auc'])}"
    if not beaten:
        lead += "; chance could explain its lead over each of the others"
    elif len(beaten) < len(own):
        lead += f"; chance could explain its lead over all but {', '.join(beaten)}"
    elif name not in above_chance:
        lead += "; it is ahead of the others, but not of chance"
    is_best = len(beaten) == len(own) and name in above_chance
    return [
        Verdict(
            "Any better than chance?",
            "Yes" if above_chance else "No",
            f"{len(above_chance)} of {len(comparison.entries)}, after correction for their number"
            + (f": {', '.join(above_chance)}." if above_chance else "."),
        ),
        Verdict("One better than all others?", "Yes" if is_best else "No", f"{lead}."),
    ]


def entry_rows(comparison: Comparison, metrics: tuple[str, ...] = _IN_BRIEF) -> list[list[str]]:
    """Return a header, and a row for each model."""
    rows = [
        [
            name,
            *(interval(entry.validation.metrics[metric]) for metric in metrics),
            f"{entry.inputs:g}",
            f"{'yes' if _beats_chance(entry) else 'no'} ({p_text(entry.adjusted)})",
        ]
        for name, entry in comparison.entries.items()
    ]
    return [
        ["Model", *(METRICS[metric] for metric in metrics), "Inputs", "Beats chance, corrected"],
        *rows,
    ]


def pair_rows(comparison: Comparison) -> list[list[str]]:
    """Return a header, and a row for each pair of models."""
    rows = [
        [
            f"{pair.better} - {pair.worse}",
            signed_interval(pair.difference.auc),
            p_text(pair.difference.p_value),
            p_text(pair.adjusted),
        ]
        for pair in comparison.pairs
    ]
    return [["Models", "Difference in AUC", "Alone", "Corrected"], *rows]


def method(comparison: Comparison) -> str:
    return (
        f"Paired test: {comparison.pairs[0].difference.test}. Holm's correction counts "
        f"{len(comparison.pairs)} pair(s), and {len(comparison.entries)} models against chance. "
        "Inputs is the median number that a fold used."
    )


def section(comparison: Comparison) -> dict[str, object]:
    """Return the values that the templates' macro `comparison` shows."""
    aucs = {name: entry.validation.metrics["auc"] for name, entry in comparison.entries.items()}
    samples = {name: comparison.scheme.samples(o.folds) for name, o in comparison.outcomes.items()}
    return {
        "verdicts": verdicts(comparison),
        "entries": entry_rows(comparison, ("auc", "sensitivity", "specificity", "brier")),
        "pairs": pair_rows(comparison),
        "method": method(comparison),
        "picture": plots.side_by_side(aucs, samples),
    }


def figures(comparison: Comparison) -> dict[str, object]:
    return {
        "highest": comparison.leader,
        "verdict": list(map(str, verdicts(comparison))),
        "models": {
            name: {
                "auc": entry.validation.auc,
                "inputs": entry.inputs,
                **entry.validation.model_dump(),
                "adjusted": entry.adjusted,
                "beats_chance": _beats_chance(entry),
            }
            for name, entry in comparison.entries.items()
        },
        "comparisons": [
            {
                "model": p.better,
                "against": p.worse,
                **p.difference.model_dump(),
                "adjusted": p.adjusted,
            }
            for p in comparison.pairs
        ],
    }


def _beats_chance(entry: ComparedModel) -> bool:
    return entry.validation.beats_chance and entry.adjusted < ALPHA
