"""How often a bundle withholds its prediction: for ordinary lesions, and for faulty ones."""

import numpy as np

from nacrad.features.engines.native import NativeEngine
from nacrad.features.parameters.parameters import Parameters
from nacrad.phantom.anatomy import chest
from nacrad.phantom.patient import Patient
from support.cohorts import assembled, written
from support.domains import drawn, manifests_of, real_cohort, share_withheld, withheld
from support.faults import FAULTS, row_of

PARAMETERS = {
    "851 features": None,
    "Resampled to 2 mm": {"setting": {"resampledPixelSpacing": [2, 2, 2]}},
    "qct-boost": "qct-boost",
}
SELECTED = (1, 3, 10, None)  # inputs of a model; None for all
SPLITS = 5


def withholding(data, scratch):
    _phantoms(scratch)
    _real_tables(data)


def _phantoms(scratch):
    engines = {name: NativeEngine(Parameters.load(given)) for name, given in PARAMETERS.items()}
    rows = {name: {} for name in engines}

    def measure(group, patient, phantom):
        for name, engine in engines.items():
            rows[name].setdefault(group, []).append(row_of(patient, phantom, engine))

    for patient in (Patient.generate(1, number) for number in range(200)):
        measure("training", patient, chest(patient))
    for patient in (Patient.generate(3, number) for number in range(500)):
        measure("held out", patient, phantom := chest(patient))
        for fault, spoil in FAULTS.items() if patient.number < 20 else ():
            measure(fault, patient, spoil(patient, phantom))

    print(f"\n| Parameters | Trained on | Held out, most | {', fewest | '.join(FAULTS)}, fewest |")
    print("|---" * (len(FAULTS) + 3) + "|")
    for name, groups in rows.items():
        for count in (20, 200):
            cohort = assembled(written(scratch, groups["training"][:count]), "response")
            manifests = list(manifests_of(cohort, drawn(cohort.imaging, SELECTED)))
            cells = [
                f"{worst(withheld(m, groups[group]).total() for m in manifests)}"
                f" of {len(groups[group])}"
                for group, worst in {"held out": max, **dict.fromkeys(FAULTS, min)}.items()
            ]
            print(f"| {name} | {count} | {' | '.join(cells)} |")


def _real_tables(data):
    print("\n| Table | Patients | Trained on 20 | On 50 | On two thirds |\n|---|---|---|---|---|")
    for folder in ("lung-ct-cohorts", "radmlbench"):
        for path in sorted((data / "tables" / folder).glob("*.csv.gz")):
            cohort, cells = real_cohort(path), []
            patients = len(cohort.labels)
            for count in (20, 50, 2 * patients // 3):
                shares = 100 * np.array(
                    [
                        share_withheld(
                            cohort,
                            np.random.default_rng(seed).permutation(patients)[:count],
                            drawn(cohort.imaging, SELECTED, seed),
                        )
                        for seed in range(200, 200 + SPLITS)
                    ]
                )
                cells.append(f"{shares.mean():.1f}% ({shares.max():.1f}%)")
            print(f"| {path.name.removesuffix('.csv.gz')} | {patients} | {' | '.join(cells)} |")
