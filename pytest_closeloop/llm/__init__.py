"""Reaching a language model, and paying for it."""
