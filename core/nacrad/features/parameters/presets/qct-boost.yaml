# CT: eight co-occurrence measures in a 3 x 3 window that slides over each slice.
setting:
  force2D: true
  binCount: 128
  binRange: [-200, 312]  # 4 HU a level, from fat to enhanced tissue
voxelSetting:
  kernelRadius: 1
featureClass:
  glcmmap:
