"""Tests of the file formats, output fields and cache keys that users depend on.

They use only the public API and the command line. `create_fixtures.py` wrote `fixtures/` with the
code of commit 9e3939b. `collect_snapshots.py` writes `snapshots/`.
"""
