"""Asks a model for challenge tests, in a conversation of its own. It proposes no edit."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from ...context import lookups
from ...context.evidence import Evidence
from ...core.challenge_module import ChallengeModule
from ...core.text import clip
from ...events import LookedUp
from ...llm.budget import Budget
from ...llm.connection import Connection
from ...llm.endpoint import Overflow
from ...records import Brief, Halt, Message, Reply
from .conversation import Conversation
from .fixer import ModelServices
from .replies import read_tests

STRATEGY = "challenge tests"
_MOST_LOOKUP_ROUNDS = 2

ON_FAILURES = """\
You write pytest tests that tell a right fix from a wrong one. You are shown failing tests and the \
code as it is. Someone else has made those tests pass, with a patch that you do not see. It may be \
right, incomplete, too broad, or fitted to those tests.

Work out the cause, then write {number} short tests that any correct fix must pass:
- the same cause on other inputs, and through other callers;
- the boundaries, and the symmetric case;
- neighbouring behaviour that works today and that a careless fix would lose, such as checks that \
refuse, and side effects."""

ON_A_CHANGE = """\
You write pytest tests that find what a change broke by accident. You are shown its diff and the \
new code. Its own tests pass.

Work out what the change is meant to do, then write {number} short tests that it must pass if it \
is right. Look first for what worked before and was not meant to change: other types, empty and \
degenerate values, public names and their protocols, the order of imports, side effects. Then try \
the boundaries of what it adds."""

_RULES = """\
A test that fails sends a person to check it, so a wrong test costs more than a missing one.
- Expect only what follows from the code, its docstrings, its names and its tests. When you are \
unsure, or if two correct solutions could differ, as in the wording of a new message, leave it out.
- Test nothing about unrelated bugs, and no flaw that was there before and is out of scope.
- Use only interfaces that exist, and prefer public ones.
- Keep the tests independent and deterministic. They may use the project's fixtures, `tmp_path`, \
threads and asyncio. They must not delete files, start processes, use the network or call `eval`.
- A parametrised test counts as one.
- Give each test a name that says what it checks, and a one-line docstring that says where its \
expectation comes from.

Reply with one fenced python block, which holds the whole module with its imports. It is saved as \
{path} and may import helpers from {beside}. The tests that pass are offered to the maintainers, \
so otherwise write in their style, and mention neither a patch nor this request."""

_MAY_LOOK = """\
If you must see more code first, reply only with up to 8 lines such as `READ path::Class.method`, \
`READ path:120-180`, `READ module::name` for installed code, or `FIND text`."""
_MAY_NOT_LOOK = "No look-up will be answered, so write the tests now."


@dataclass(frozen=True)
class Commission:
    """A Commission says what challenge tests are wanted, and what their author may see."""

    task: str  # This is ON_FAILURES or ON_A_CHANGE.
    write_brief: Callable[[int], Brief]  # It takes a size in characters.
    evidence: Evidence  # Look-ups are answered from this.
    empty: ChallengeModule  # This has the paths, and no text yet.
    tests: tuple[str, ...] = ()  # These are the failures that it is about.
    causes: int = 1
    spare_requests: int = 0  # Look-ups must leave so many requests over.


@dataclass(frozen=True)
class Delivery:
    """A Delivery holds the module, or else why there is none, and the budget afterwards."""

    budget: Budget
    module: ChallengeModule | None = None
    obstacle: str = ""
    is_interrupted: bool = False  # The caller raises KeyboardInterrupt once it has kept the budget.


def ask_for_tests(
    commission: Commission, wanted: str | None, services: ModelServices, budget: Budget
) -> Delivery:
    """Ask the model `wanted` for a module of tests, and answer its look-ups on the way."""
    try:
        connection = services.models.connect(wanted)
        conversation = _start(commission, connection, budget)
        while True:
            may_look = conversation.turns < _MOST_LOOKUP_ROUNDS
            may_look &= budget.iterations_left > 1 + commission.spare_requests
            question = conversation.ending_with(_MAY_LOOK if may_look else _MAY_NOT_LOOK)
            temperature = services.settings.temperature
            request = services.prepare(connection, question, commission.tests, temperature, budget)
            reply, budget = services.models.ask(connection, request, budget)
            if isinstance(reply, Overflow):
                connection.shrink_below(question.characters, reply)
                conversation = _start(commission, connection, budget)
                continue
            if not isinstance(reply, Reply):
                raise reply
            code, queries = read_tests(services.redact(reply.text), cut_off=reply.cut_off)
            if code or not (queries and may_look):
                return _deliver(replace(commission.empty, text=code), budget)
            conversation = _answer(question, reply, queries, commission, connection, services)
    except Halt as halt:
        return Delivery(budget, obstacle=str(halt))
    except KeyboardInterrupt:
        return Delivery(budget, obstacle="It was interrupted.", is_interrupted=True)


def _start(commission: Commission, connection: Connection, budget: Budget) -> Conversation:
    causes, module = commission.causes, commission.empty
    number = "four to eight" if causes == 1 else "for each of the failures two to four"
    rules = _RULES.format(path=module.path, beside=module.beside)
    system = f"{commission.task.format(number=number)}\n\n{rules}"
    size = connection.grown_characters(budget) if causes > 1 else connection.characters
    brief = commission.write_brief(max(size - len(system), size // 3))
    messages = Message("system", system), Message("user", brief.text)
    return Conversation(messages, brief.shown, STRATEGY)


def _answer(
    question: Conversation,
    reply: Reply,
    queries: tuple[str, ...],
    commission: Commission,
    connection: Connection,
    services: ModelServices,
) -> Conversation:
    """Return the conversation with a reply's look-ups and their answers. TRACE is not offered."""
    services.emit(LookedUp(queries))
    room = min(connection.characters, (connection.most_characters - question.characters) // 2)
    answers = lookups.answer(queries, (), commission.evidence, max(room, 700), services.redact)
    turns = Message("assistant", clip(reply.text, 2000)), Message("user", answers.text)
    return replace(question, messages=(*question.messages, *turns), shown=answers.shown)


def _deliver(module: ChallengeModule, budget: Budget) -> Delivery:
    if module.tests:
        return Delivery(budget, module)
    problem = "holds no test" if module.source.tree else "is not valid Python"
    return Delivery(budget, obstacle=f"The model's reply {problem}.")
