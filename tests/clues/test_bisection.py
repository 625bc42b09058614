"""The search for the first bad commit, on made-up histories."""

from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_closeloop.clues.bisection import GaveUp, find_boundary

STANDINGS = {"b": "bad", "g": "good", "a": "absent", "?": "unknown"}


def search(history, likely=()):
    """`history` has a letter for each commit, the newest first. Return the result and the visits."""
    visits = []
    found = find_boundary(len(history), likely, lambda n: visits.append(n) or STANDINGS[history[n]])
    return found, visits


@settings(derandomize=True, max_examples=200, database=None)
@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 40), st.sets(st.integers(0, 120)))
def test_the_boundary_is_found_in_few_visits_wherever_it_lies(bad, good, absent, likely):
    found, visits = search("b" * bad + "g" * good + "a" * absent, likely)
    assert (found.bad, found.older, found.has_passed) == (bad - 1, bad, True)
    assert len(visits) == len(set(visits)) < 24


def test_a_likely_commit_costs_two_visits():
    assert search("b" * 30 + "g" * 100, likely={29})[1] == [30, 29]


def test_commits_that_cannot_run_are_stepped_over():
    found, _ = search("bb??b?bgg?g???")
    assert (found.bad, found.older, found.has_passed) == (6, 7, True)


def test_a_test_that_was_added_failing_never_passed():
    found, _ = search("bbbaaaa")
    assert (found.bad, found.has_passed) == (2, False)


def test_a_search_that_gives_up_keeps_what_it_knows():
    def standing_at(position):
        if position != 9:
            raise GaveUp("no time")
        return "good"

    found = find_boundary(10, (), standing_at)
    assert (found.bad, found.older, found.why_incomplete) == (0, 9, "no time")
