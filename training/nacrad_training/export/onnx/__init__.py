"""This package converts a fitted estimator into an ONNX graph."""
