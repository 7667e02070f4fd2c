"""PyTorch's programs, through its own exporter to ONNX."""
