"""Deterministic checks that a patch fixes the code and does not game the tests."""
