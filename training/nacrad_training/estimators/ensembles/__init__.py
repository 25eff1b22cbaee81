"""These estimators combine, calibrate or choose among other estimators."""
