"""A pytest plugin that turns failing tests into a verified patch.

pytest imports this package on every run, so it imports nothing. PYTEST_DONT_REWRITE
"""
