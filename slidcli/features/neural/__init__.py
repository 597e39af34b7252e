"""Pretrained encoders: checkpoints, inference backends, batching and pooling."""
