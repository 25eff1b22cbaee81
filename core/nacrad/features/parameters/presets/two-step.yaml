# Multiparametric MR before treatment, all on the grid of the dynamic series.
setting:
  binCount: 64
  # LoG of the whole breast would take most of the time.
  preCrop: true
  padDistance: 40
imageType:
  Original: {}
  Wavelet: {}
  LoG: {sigma: [2.0, 3.0, 4.0, 5.0]}
images:
  main:
    sequence: dce
    phase: peak
    setting: {normalize: true, normalizeScale: 100}
  sub: {sequence: dce, phase: peak, subtract: true}
  t2:
    sequence: t2
    setting: {normalize: true, normalizeScale: 100}
  adc: {sequence: adc}  # add `registration: deformable` to correct its distortion
