"""Corpus audit: confounds, suspected label errors, audio defects and train-test overlap."""
