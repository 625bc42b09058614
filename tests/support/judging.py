"""Call `closeloop verify` and git as a person or a script would."""

import json
import shlex

IDENTITY = ("-c", "user.name=t", "-c", "user.email=t@example.invalid")


def git(project, *words):
    run = project.run("git", *IDENTITY, "-c", "protocol.file.allow=always", *words)
    assert run.status == 0, run.output
    return run.output.strip()


def pytest_options(**options):
    lines = "".join(f"{name} = {value!r}\n" for name, value in options.items())
    return {"pyproject.toml": f"[tool.pytest.ini_options]\n{lines}"}


def verify(project, *args, first=":", **env):
    """Return the JSON, with `status` and `errors`. `first` is a shell command to run before."""
    errors = project.root.with_name("errors")
    python = project.warm_python or project.python
    command = shlex.join([python, "-P", "-m", "pytest_closeloop", "verify", "--json", *args])
    run = project.run("sh", "-c", f"{first}; {command} 2>{shlex.quote(str(errors))}", **env)
    assert "Traceback (most recent call last)" not in errors.read_text(), errors.read_text()
    assert "Please report it" not in run.output, run.output
    result = json.loads(run.output) if run.output.startswith("{") else {}
    return {"verdict": None, "status": run.status, "errors": errors.read_text()} | result


def plain_status(project, *args):
    """Return the exit status of plain pytest, which leaves no bytecode that could go stale."""
    return project.pytest("-p", "no:cacheprovider", *args, PYTHONDONTWRITEBYTECODE="1").status
