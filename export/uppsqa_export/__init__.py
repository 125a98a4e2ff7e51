"""Turn a checkpoint into a checked ONNX file. Needs the [export] extra."""
