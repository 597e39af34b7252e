"""Persistent storage: cache keys, atomic writes, file locks, records and model downloads."""
