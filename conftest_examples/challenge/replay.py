"""Stands in for a model, so that the example runs with no key. Its replies are fixed."""

import sys

INCOMPLETE_FIX = """\
The turn of a century is no leap year.
years.py
<<<<<<< SEARCH
    return year % 4 == 0
=======
    return year % 4 == 0 and year % 100 != 0
>>>>>>> REPLACE"""

TESTS = '''\
```python
from years import is_leap


def test_other_centuries():
    """The rule behind test_turn_of_a_century holds for other centuries."""
    assert not is_leap(2100)


def test_every_fourth_century():
    """In the Gregorian calendar, which the docstring names, 2000 had 366 days."""
    assert is_leap(2000)
```'''

MEND = """\
Every fourth century has one after all.
years.py
<<<<<<< SEARCH
year % 100 != 0
=======
(year % 100 != 0 or year % 400 == 0)
>>>>>>> REPLACE"""

prompt = sys.stdin.read()
if "You write pytest tests" in prompt:
    print(TESTS)
else:
    print(MEND if "test_every_fourth_century" in prompt else INCOMPLETE_FIX)
