"""Reads a change from a patch file, which the working tree may or may not hold already."""

import os
import shutil
import stat
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ...core.repository import prefix_of, top_of
from ...core.tree import Blob
from .change import BadChange, Blobs, Change, is_present, read_blob, rebased


@dataclass(frozen=True)
class _Trial:
    """A trial is the outcome of applying the patch, forwards or backwards, to copies of files."""

    is_backwards: bool
    start: Blobs
    end: Blobs
    shifted_hunks: int  # These fit only at another line than the one that the patch gives.

    @property
    def misfit(self) -> tuple[bool, int, int]:
        """Return a key that is lowest for the direction in which the patch fits best.

        A patch that only adds lines can fit again after it was applied, so both directions may
        work. The direction that removes those lines has then matched more of the file.
        """
        size = sum(len(blob.data) for blob in self.end.values() if blob)
        return self.start == self.end, self.shifted_hunks, size


def read_patch(root: Path, file: Path) -> Change:
    """Return the change of a patch whose paths start at the repository's top or at `root`."""
    if not shutil.which("git"):
        raise BadChange("--patch needs git, which is not installed.")
    try:
        data = file.read_bytes() + b"\n"  # A pasted patch often lacks its last line's end.
    except OSError as error:
        raise BadChange(f"{file} cannot be read: {error.strerror}.") from None
    if not data.strip():
        raise BadChange(f"{file} is empty, so there is no change to judge.")
    errors = []
    for folder, prefix in dict.fromkeys([(top_of(root), prefix_of(root)), (root.resolve(), "")]):
        trials = []
        for is_backwards in (False, True):
            try:
                trials.append(_try_patch(data, folder, is_backwards))
            except subprocess.CalledProcessError as error:
                errors.append(" ".join(error.stderr.decode(errors="replace").split()))
        if best := min(trials, key=lambda trial: trial.misfit, default=None):
            old, new = (best.end, best.start) if best.is_backwards else (best.start, best.end)
            base = f"the working tree without {file.name}"
            return Change(base, rebased(old, prefix), rebased(new, prefix), best.is_backwards)
    raise BadChange(f"{file} does not apply to the working tree: {errors[0]}")


def _try_patch(data: bytes, folder: Path, is_backwards: bool) -> _Trial:
    """Apply the patch to copies of the files that it names. Raise if git refuses."""
    with TemporaryDirectory() as name:
        copy = Path(name).resolve()
        env = {k: v for k, v in os.environ.items() if not k.startswith("GIT_")}
        env |= {"GIT_CEILING_DIRECTORIES": str(copy.parent), "LC_ALL": "C"}

        def apply(*options: str) -> subprocess.CompletedProcess[bytes]:
            command = ["git", "-c", "core.autocrlf=false", "apply", "--whitespace=nowarn", *options]
            return subprocess.run(
                command, input=data, cwd=copy, env=env, capture_output=True, check=True
            )

        # A rename lists only its target, so the backward listing supplies the other name.
        listing = apply("--numstat", "-z").stdout + apply("--numstat", "-z", "-R").stdout
        named = {entry.split("\t", 2)[-1] for entry in os.fsdecode(listing).split("\0")[:-1]}
        paths = sorted(p for p in named if ".." not in Path(p).parts and not os.path.isabs(p))
        for path in (path for path in paths if is_present(folder, path)):
            (copy / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(folder / path, copy / path, follow_symlinks=False)
        start = {path: _read_with_mode(copy, path) for path in paths}
        options = ["--ignore-whitespace", *["-R"] * is_backwards]
        apply("--check", *options)  # Its errors are free of the chatter that --verbose adds.
        shifted_hunks = apply("--verbose", *options).stderr.count(b"(offset ")
        end = {path: _read_with_mode(copy, path) for path in paths}
        return _Trial(is_backwards, start, end, shifted_hunks)


def _read_with_mode(top: Path, path: str) -> Blob | None:
    blob = read_blob(top, path)
    if blob is None or blob.mode:
        return blob
    return replace(blob, mode=0o755 if (top / path).stat().st_mode & stat.S_IXUSR else 0o644)
