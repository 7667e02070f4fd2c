"""The interface that users of ONNX Runtime know, under its own names."""
