"""This module gives each feature a coded name and unit.

A feature has IBSI's code only where its formula is IBSI's and its image is the original. So
kurtosis and the axis lengths, which differ, have private codes, as has every feature of a filtered
image.
"""

import functools
import hashlib

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from nacrad.features.parameters import names
from nacrad.imaging.roles.role import MAIN
from nacrad_service.results.sr.concepts import PRIVATE_SCHEME

_IBSI = {
    "shape": """Elongation Q3CK Flatness N17B Maximum3DDiameter L0JK MeshVolume RNU0
        Sphericity QCFX SurfaceArea C0JK SurfaceVolumeRatio 2PR5 VoxelVolume YEKZ
        Compactness1 SKGS Compactness2 BQWJ SphericalDisproportion KRCK""",
    "firstorder": "Entropy TLU2 Uniformity BJ5W",
    "glcm": """Autocorrelation QWB0 ClusterProminence AE86 ClusterShade 7NFM ClusterTendency DG8W
        Contrast ACUI Correlation NI2N DifferenceAverage TF7R DifferenceEntropy NTRS
        DifferenceVariance D3YU Id IB1Z Idm WF0Z Idmn 1QCO Idn NDRX Imc1 R8DG Imc2 JN9H
        InverseVariance E8JP JointAverage 60VM JointEnergy 8ZQL JointEntropy TU9B
        MaximumProbability GYBY SumAverage ZGXS SumEntropy P6QZ SumSquares UR99""",
    "gldm": """DependenceEntropy FCBV DependenceNonUniformity Z87G
        DependenceNonUniformityNormalized OKJI DependenceVariance DNX2 GrayLevelNonUniformity FP8K
        GrayLevelVariance 1PFV HighGrayLevelEmphasis OAE7 LargeDependenceEmphasis IMOQ
        LargeDependenceHighGrayLevelEmphasis 9QMG LargeDependenceLowGrayLevelEmphasis NBZI
        LowGrayLevelEmphasis TL9H SmallDependenceEmphasis SODN
        SmallDependenceHighGrayLevelEmphasis JA6D SmallDependenceLowGrayLevelEmphasis EQ3F""",
    "glrlm": """GrayLevelNonUniformity R5YN GrayLevelNonUniformityNormalized OVBL
        GrayLevelVariance 8CE5 HighGrayLevelRunEmphasis G3QZ LongRunEmphasis W4KF
        LongRunHighGrayLevelEmphasis 3KUM LongRunLowGrayLevelEmphasis IVPO
        LowGrayLevelRunEmphasis V3SW RunEntropy HJ9O RunLengthNonUniformity W92Y
        RunLengthNonUniformityNormalized IC23 RunPercentage 9ZK5 RunVariance SXLW
        ShortRunEmphasis 22OV ShortRunHighGrayLevelEmphasis GD3A
        ShortRunLowGrayLevelEmphasis HTZT""",
    "glszm": """GrayLevelNonUniformity JNSA GrayLevelNonUniformityNormalized Y1RO
        GrayLevelVariance BYLV HighGrayLevelZoneEmphasis 5GN9 LargeAreaEmphasis 48P8
        LargeAreaHighGrayLevelEmphasis J17V LargeAreaLowGrayLevelEmphasis YH51
        LowGrayLevelZoneEmphasis XMSY SizeZoneNonUniformity 4JP3
        SizeZoneNonUniformityNormalized VB3A SmallAreaEmphasis 5QRC
        SmallAreaHighGrayLevelEmphasis HW1V SmallAreaLowGrayLevelEmphasis 5RAI ZoneEntropy GU8N
        ZonePercentage P30P ZoneVariance 3NSA""",
    "ngtdm": "Busyness NQ30 Coarseness QCDE Complexity HDEZ Contrast 65HE Strength 1X9X",
}
_UNIT_MEANINGS = {"1": "no units", "[hnsf'U]": "Hounsfield unit", "[arb'U]": "arbitrary unit"}


@functools.cache
def _ibsi_codes() -> dict[str, Code]:
    known = {code.value: code for code in codes.IBSI.concepts.values()}
    return {
        f"original_{family}_{feature}": known[value]
        for family, pairs in _IBSI.items()
        for feature, value in zip(pairs.split()[::2], pairs.split()[1::2], strict=True)
    }


@functools.lru_cache(maxsize=20_000)
def name_and_unit(
    feature: str, modality: str, rescaled: frozenset[str] = frozenset()
) -> tuple[Code, Code]:
    """Return the two codes. `rescaled` has the roles whose images have lost their unit."""
    parsed = names.parse(feature)
    unit = (parsed and names.unit(parsed, modality, (parsed.role or MAIN) in rescaled)) or "[arb'U]"
    # A code value holds 16 characters, and common readers fail on the long form.
    private = hashlib.sha256(feature.encode()).hexdigest()[:16]
    meaning = feature if len(feature) <= 64 else f"{feature[:24]}...{feature[-37:]}"
    return (
        _ibsi_codes().get(feature) or Code(private, PRIVATE_SCHEME, meaning),
        Code(unit, "UCUM", _UNIT_MEANINGS.get(unit, unit)),
    )
