"""Published networks, built as ONNX graphs from their weights."""
