# Contrast-enhanced MR, the phase that was segmented: the lesion, its wavelet sub-bands, and a
# band across its boundary.
setting:
  normalize: true
  normalizeScale: 100
  binCount: 64
imageType:
  Original: {}
  Wavelet: {}
featureClass:
  shape:
  firstorder:
  glcm:
  glrlm:
  glszm:
regions: [band:10]
