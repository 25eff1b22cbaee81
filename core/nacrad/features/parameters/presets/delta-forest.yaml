# Four phases of dynamic MR, before and after treatment, and the change in each feature.
setting:
  binCount: 32
  # From one public study. `nacrad landmarks` learns them from your own reference set.
  landmarks: [0, 9, 24, 44, 74, 98, 127, 171, 250, 401, 1000]
voxelSetting:
  kernelRadius: 2
imageType:
  Original: {}
  Gabor: {angles: [0, 90], bandwidth: 1.414, wavelength: 4}
featureClass: &each-phase
  firstorder: [Mean, StandardDeviation, Kurtosis, Skewness]
  glcm: [JointEnergy, JointEntropy, Correlation, Contrast, Id]
images:
  main:
    sequence: dce
    phase: 1
    featureClass: &with-clusters {<<: *each-phase, cluster: [Entropy]}
  before0: {sequence: dce, phase: 0}
  before2: {sequence: dce, phase: 2}
  before3: {sequence: dce, phase: 3}
  after0: {sequence: dce, phase: 0, timePoint: post-treatment, comparedWith: before0}
  after1:
    sequence: dce
    phase: 1
    timePoint: post-treatment
    comparedWith: main
    featureClass: *with-clusters
  after2: {sequence: dce, phase: 2, timePoint: post-treatment, comparedWith: before2}
  after3: {sequence: dce, phase: 3, timePoint: post-treatment, comparedWith: before3}
