"""ONNX graphs, and small networks that are trained in NumPy and served by ONNX Runtime."""
