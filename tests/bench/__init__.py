"""Benchmarks. Run `python -m bench --help` in the tests folder, or `make bench`."""
