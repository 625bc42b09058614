"""Hypothesis strategies for files, and the settings that make every run try the same examples."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

# Some of these look like the syntax of a diff, and some end a line for Python but not for git.
TEXTS = [b"a", b"b", b"", b"\x0c", b"caf\xe9", b"-- x", b"++ y", b"@@", b"\\ z", b"\tq ", b"r\rs"]
TEXTS += [b"\0", b"\x85", b"diff --git a/x b/x"]


def repeatable(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],  # That check depends on the machine's load.
    )


lines = st.sampled_from([text + end for text in TEXTS for end in (b"\n", b"\r\n")])


def _file_of(parts):
    """The file may lack its last byte, which is the final newline or half of one."""
    return st.sampled_from([b"".join(parts), b"".join(parts)[:-1]])


contents = st.lists(lines, max_size=4).flatmap(_file_of)


@st.composite
def versions(draw):
    """A file, and the same file after a few edits. They can be far enough apart for two hunks."""
    size = draw(st.sampled_from([0, 1, 3, 12, 25]))
    old = draw(st.lists(lines, min_size=size, max_size=size))
    new = list(old)
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, len(new)))
        new[at : at + draw(st.integers(0, 2))] = draw(st.lists(lines, max_size=2))
    return draw(_file_of(old)), draw(_file_of(new))


_parts = st.text("m é\"'\\\t\n\r(-", min_size=1, max_size=3)
# Only a file's name has a suffix, so no path is the folder of another.
paths = st.builds(
    lambda folders, stem, end: "/".join([*folders, f"{stem}.py{end}"]),
    st.lists(_parts, max_size=2),
    _parts,
    st.sampled_from(["", "", " ", "\t", '"']),
)
