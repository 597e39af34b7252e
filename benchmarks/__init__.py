"""Benchmarks that produce the tables in docs/. The Makefile's bench targets run them."""
