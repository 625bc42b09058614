"""Scripts for two models at one endpoint: the fixer, and the one that writes challenge tests."""

EXAMINER = "examiner"
CHALLENGED = {"CLOSELOOP_CHALLENGE": "auto", "CLOSELOOP_CHALLENGE_MODEL": EXAMINER}


def module(code):
    """A reply that holds challenge tests."""
    fence = "````" if "```" in code else "```"
    return f"{fence}python\n{code.rstrip()}\n{fence}\n"


def is_challenge(request):
    return request.body["model"] == EXAMINER


def two_models(fixer, examiner):
    """Each gives its answers in turn, and then repeats its last."""
    left = {False: list(fixer), True: list(examiner)}

    def answer(request):
        answers = left[is_challenge(request)]
        step = answers.pop(0) if answers[1:] else answers[0]
        return step(request) if callable(step) else step

    return [answer]


def challenged(project, fixer, examiner, *args, **env):
    return project.loop(two_models(fixer, examiner), *args, **CHALLENGED | env)


def endings(result):
    return {test["name"]: (test["before"], test["after"]) for test in result["challenge"]}
