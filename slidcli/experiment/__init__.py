"""The public `Experiment` class, its pipeline steps, and the run directories that they write."""
