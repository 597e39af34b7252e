"""Feature selection: fitness functions, filter methods and a scikit-learn transformer."""
