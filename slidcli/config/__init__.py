"""The config schema, and the loading, overriding and saving of configs."""
