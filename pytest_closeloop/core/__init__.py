"""What every stage uses: source files, diffs, redaction, the clock and text helpers.

Imported before the rest, on every run with a flag. PYTEST_DONT_REWRITE
"""
