"""Run `--closeloop-explain`, and make the commits that it looks through."""

from .judging import git


def explanation(project, *args, **env):
    python = project.warm_python or project.python
    run = project.run(python, "-m", "pytest", "--tb=no", "--closeloop-explain", *args, **env)
    return run.output.partition("closeloop:")[2]


def commit(project, files, message):
    """Commit these files, and return the commit's id."""
    project.write(files)
    git(project, "add", "-A")
    git(project, "commit", "-m", message)
    return git(project, "rev-parse", "HEAD")
