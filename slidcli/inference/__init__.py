"""Inference from a model file or zero-shot Whisper, independent of configs and folds."""
