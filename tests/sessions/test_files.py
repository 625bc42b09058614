import resource
import signal
import stat

import pytest

from pytest_closeloop.sessions.files import write_all


def test_mode_stays(tmp_path):
    script = tmp_path / "run.py"
    script.write_text("old")
    script.chmod(0o750)
    write_all({script: b"new"})
    assert (script.read_text(), stat.S_IMODE(script.stat().st_mode)) == ("new", 0o750)


def test_disk_that_fills_up_changes_no_file(tmp_path):
    small, large = tmp_path / "a.py", tmp_path / "b.py"
    small.write_text("a")
    large.write_text("b")
    limits, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_all({small: b"new", large: b"x" * 2000})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "a.py": "a",
        "b.py": "b",
    }
