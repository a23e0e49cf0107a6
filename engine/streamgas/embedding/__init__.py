"""Sentences to vectors, by a pretrained model under ONNX Runtime. It needs the extra `text`."""
