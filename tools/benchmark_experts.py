"""The benchmark's cases for the scripted expert and ONNX policies."""

CASES = ()
