"""Scripts that run the papers' experiments through `slidcli.Experiment`."""
