# CT: the 851 set.
imageType:
  Original: {}
  Wavelet: {}
