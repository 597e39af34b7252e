"""Feature extraction: manifests, bandwidth selection, the feature cache and features files."""
