"""The IBSI digital phantom, for every feature that has an IBSI twin."""

import csv
import math

import pytest

import nacrad
from nacrad.features.parameters.names import FAMILIES, REDUNDANT

# By family: IBSI's prefix and suffix, then pairs of our name and IBSI's.
TWINS = {
    "shape": """morph_{} MeshVolume volume VoxelVolume vol_approx SurfaceArea area_mesh
        SurfaceVolumeRatio av Compactness1 comp_1 Compactness2 comp_2 Sphericity sphericity
        SphericalDisproportion sph_dispr Maximum3DDiameter diam MajorAxisLength pca_maj_axis
        MinorAxisLength pca_min_axis LeastAxisLength pca_least_axis Elongation pca_elongation
        Flatness pca_flatness""",
    "firstorder": """{} Mean stat_mean Variance stat_var Skewness stat_skew Kurtosis stat_kurt
        Median stat_median Minimum stat_min 10Percentile stat_p10 90Percentile stat_p90
        Maximum stat_max InterquartileRange stat_iqr Range stat_range Energy stat_energy
        MeanAbsoluteDeviation stat_mad RobustMeanAbsoluteDeviation stat_rmad
        RootMeanSquared stat_rms Entropy ih_entropy Uniformity ih_uniformity""",
    "glcm": """cm_{}_3D_avg MaximumProbability joint_max JointAverage joint_avg
        SumSquares joint_var JointEntropy joint_entr DifferenceAverage diff_avg
        DifferenceVariance diff_var DifferenceEntropy diff_entr SumAverage sum_avg
        SumEntropy sum_entr JointEnergy energy Contrast contrast Id inv_diff Idn inv_diff_norm
        Idm inv_diff_mom Idmn inv_diff_mom_norm InverseVariance inv_var Correlation corr
        Autocorrelation auto_corr ClusterTendency clust_tend ClusterShade clust_shade
        ClusterProminence clust_prom Imc1 info_corr1 Imc2 info_corr2""",
    "glrlm": """rlm_{}_3D_avg ShortRunEmphasis sre LongRunEmphasis lre LowGrayLevelRunEmphasis lgre
        HighGrayLevelRunEmphasis hgre ShortRunLowGrayLevelEmphasis srlge
        ShortRunHighGrayLevelEmphasis srhge LongRunLowGrayLevelEmphasis lrlge
        LongRunHighGrayLevelEmphasis lrhge GrayLevelNonUniformity glnu
        GrayLevelNonUniformityNormalized glnu_norm RunLengthNonUniformity rlnu
        RunLengthNonUniformityNormalized rlnu_norm RunPercentage r_perc GrayLevelVariance gl_var
        RunVariance rl_var RunEntropy rl_entr""",
    "glszm": """szm_{}_3D SmallAreaEmphasis sze LargeAreaEmphasis lze LowGrayLevelZoneEmphasis lgze
        HighGrayLevelZoneEmphasis hgze SmallAreaLowGrayLevelEmphasis szlge
        SmallAreaHighGrayLevelEmphasis szhge LargeAreaLowGrayLevelEmphasis lzlge
        LargeAreaHighGrayLevelEmphasis lzhge GrayLevelNonUniformity glnu
        GrayLevelNonUniformityNormalized glnu_norm SizeZoneNonUniformity zsnu
        SizeZoneNonUniformityNormalized zsnu_norm ZonePercentage z_perc GrayLevelVariance gl_var
        ZoneVariance zs_var ZoneEntropy zs_entr""",
    "gldm": """ngl_{}_3D SmallDependenceEmphasis lde LargeDependenceEmphasis hde
        LowGrayLevelEmphasis lgce HighGrayLevelEmphasis hgce
        SmallDependenceLowGrayLevelEmphasis ldlge SmallDependenceHighGrayLevelEmphasis ldhge
        LargeDependenceLowGrayLevelEmphasis hdlge LargeDependenceHighGrayLevelEmphasis hdhge
        GrayLevelNonUniformity glnu DependenceNonUniformity dcnu
        DependenceNonUniformityNormalized dcnu_norm GrayLevelVariance gl_var
        DependenceVariance dc_var DependenceEntropy dc_entr""",
    "ngtdm": """ngt_{}_3D Coarseness coarseness Contrast contrast Busyness busyness
        Complexity complexity Strength strength""",
}
VOXELS = 74
WITHOUT_TWIN = {"MCC", "TotalEnergy", "StandardDeviation"} | {
    f"Maximum2DDiameter{plane}" for plane in ("Column", "Row", "Slice")
}


@pytest.mark.parametrize(
    ("family", "merged"), [*((family, False) for family in TWINS), ("glcm", True), ("glrlm", True)]
)
def test_digital_phantom(data, family, merged):
    path = data / "ibsi" / "reference-values" / "ibsi_1_reference_values_digital_phantom.csv"
    with path.open(encoding="utf-8-sig", newline="") as file:
        reference = {row["tag"]: row for row in csv.DictReader(file)}
    pattern, *words = TWINS[family].replace("_3D_avg", "_3D_comb" if merged else "_3D_avg").split()
    twins = dict(zip(words[::2], words[1::2], strict=True))
    assert twins.keys() == {*FAMILIES[family], *REDUNDANT.get(family, ())} - WITHOUT_TWIN

    folder = data / "ibsi" / "digital-phantom" / "nifti"
    setting = {"binWidth": 1, "weightingNorm": "no_weighting" if merged else None}
    found = nacrad.extract(
        folder / "image" / "phantom.nii.gz",
        folder / "mask" / "mask.nii.gz",
        {"setting": setting, "featureClass": {family: list(twins)}},
    )
    for name, tag in twins.items():
        row = reference[pattern.format(tag)]
        expected = float(row["reference value"])
        value = found[f"original_{family}_{name}"]
        # IBSI has kurtosis as its excess over 3, and axes from the covariance of a sample.
        value = value - 3 if name == "Kurtosis" else value
        value = value * math.sqrt(VOXELS / (VOXELS - 1)) if "Axis" in name else value
        value = float(f"{value:.3g}")  # as its table is rounded
        assert math.isclose(value, expected, abs_tol=float(row["tolerance"]) + 1e-12), name
