"""Cross-validation: from a dataset to held-out predictions. Data leakage can arise only here."""

# Increment a version when a code change alters its results. The versions are defined here so that
# the key of a run can be computed without importing the search and fit code.
SEARCH_VERSION = 1
FIT_VERSION = 3
REJECTION_VERSION = 2  # covers only calibrated models of audio
