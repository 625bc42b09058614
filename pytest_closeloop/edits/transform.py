"""Replaces, inserts and deletes statements through libcst, which keeps all that lies between."""

import ast
from collections.abc import Iterator, Sequence
from typing import Any

import libcst as cst

from ..core.source import Source, first_line, indent_of, last_line
from .layout import comments_start, indent_piece, step_of
from .pieces import Piece
from .plan import Insertion, Plan, Rewrite
from .splicing import lines_of, text_of

Statement = Any  # libcst has no one type for the statements that have `leading_lines`.
_BLANK = cst.EmptyLine(indent=False)


class _Unsupported(Exception):
    """This is raised for valid Python that libcst parses, but does not reproduce exactly."""


def edit_with_libcst(
    plan: Plan, source: Source, statements: list[ast.stmt], lines: range, step: str
) -> list[str] | None:
    """Return the `lines` of these top-level statements with the plan carried out on them.

    Return None if libcst cannot handle the code. `step` is one level of the file's indentation.
    """
    try:
        module = _parse_exactly(text_of(source.lines[lines.start : lines.stop]))
        editor = _Editor(plan, source, statements, step, is_top=lines.start == 0)
        return lines_of(module.visit(editor).code)
    except (_Unsupported, cst.ParserSyntaxError, cst.CSTValidationError, RecursionError):
        return None


def _parse_exactly(code: str) -> cst.Module:
    """Parse code with libcst. Raise _Unsupported unless it is reproduced exactly.

    libcst puts the lines above the first statement into the module's header. They are moved to that
    statement, so that it can be treated like all the others.
    """
    module = cst.parse_module(code)
    if module.code != code:
        raise _Unsupported
    first, *rest = module.body
    first = first.with_changes(leading_lines=[*module.header, *first.leading_lines])
    return module.with_changes(header=[], body=[first, *rest])


class _Editor(cst.CSTTransformer):
    """An _Editor carries out a plan on libcst's tree.

    The plan refers to `ast` nodes. libcst visits statements in the order in which `ast` lists them,
    so the two trees are paired by counting off. `is_top` says that the code begins the file.
    """

    def __init__(
        self, plan: Plan, source: Source, statements: list[ast.stmt], step: str, *, is_top: bool
    ) -> None:
        self._plan = plan
        self._source = source
        self._step = step
        self._is_top = is_top
        self._upcoming = (inner for node in statements for inner in _statements_in(node))
        self._paired: dict[cst.CSTNode, ast.stmt] = {}

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.BaseSmallStatement | cst.BaseCompoundStatement):
            self._paired[node] = next(self._upcoming)
        return not isinstance(node, cst.BaseSmallStatement | cst.BaseExpression)

    def leave_Module(self, original_node: cst.Module, updated_node: cst.Module) -> cst.Module:
        body, rest = self._edit_body(original_node.body, updated_node.body, opens=self._is_top)
        return updated_node.with_changes(body=body, footer=[*rest, *updated_node.footer])

    def leave_IndentedBlock(
        self, original_node: cst.IndentedBlock, updated_node: cst.IndentedBlock
    ) -> cst.IndentedBlock:
        body, rest = self._edit_body(original_node.body, updated_node.body, opens=True)
        return updated_node.with_changes(body=body, footer=[*rest, *updated_node.footer])

    def _edit_body(
        self, originals: Sequence[Statement], statements: Sequence[Statement], *, opens: bool
    ) -> tuple[list[Statement], list[cst.EmptyLine]]:
        """Return a body with the plan carried out, and the comments that are left over at its end.

        `opens` says that nothing stands above the first statement in its file or block.
        """
        plan = self._plan
        body: list[Statement] = []
        carried: list[cst.EmptyLine] = []  # Detached comments above a deleted statement.
        for original, statement in zip(originals, statements, strict=True):
            nodes = self._nodes_of(original)
            node, above = nodes[0], [*carried, *statement.leading_lines]
            if opens and not body and original is not originals[0]:
                above = above[_leading_blanks(above) :]
            # Comments right above a statement are `attached`: they go wherever it goes. The lines
            # above those are `apart`, and their comments survive its deletion.
            own = first_line(node) - 1 - comments_start(self._source.lines, node)
            apart, attached = above[: len(above) - own], above[len(above) - own :]
            for insertion in (plan.before[one] for one in nodes if one in plan.before):
                new = self._inserted_statements(insertion, node)
                if insertion.takes_over or (opens and not body):  # A file's header stays on top.
                    new[0] = _led_by(new[0], [*apart, *[_BLANK] * _ends_in_comment(apart)])
                    apart = []
                body += new
                apart = [*[_BLANK] * (insertion.gaps[-1] - _leading_blanks(apart)), *apart]
            carried = []
            if node in plan.deleted:
                carried = apart[: len(apart) - _leading_blanks(apart[::-1])]
            else:
                if rewrite := plan.rewritten.get(node):
                    statement = self._rewrite(statement, node, rewrite)
                body.append(statement.with_changes(leading_lines=[*apart, *attached]))
                if rewrite and not rewrite.header_only:
                    body += self._last_comments(original, node)
            for insertion in (plan.after[one] for one in nodes if one in plan.after):
                new = self._inserted_statements(insertion, node)
                body += [_led_by(new[0], []), *new[1:]] if opens and not body else new
        return body, carried

    def _nodes_of(self, statement: Statement) -> list[ast.stmt]:
        """Return the `ast` nodes for a libcst statement. `a = 1; b = 2` has two."""
        is_simple = isinstance(statement, cst.SimpleStatementLine)
        return [self._paired[one] for one in (statement.body if is_simple else [statement])]

    def _inserted_statements(self, insertion: Insertion, neighbour: ast.stmt) -> list[Statement]:
        """Return an insertion's statements, each below its blank lines and comments."""
        return [
            self._parse_piece(piece, neighbour).with_changes(
                leading_lines=[
                    *[_BLANK] * gap,
                    *(cst.EmptyLine(comment=cst.Comment(text)) for text in piece.comments_above),
                ]
            )
            for piece, gap in zip(insertion.pieces, insertion.gaps, strict=False)
        ]

    def _rewrite(self, old: Statement, node: ast.stmt, rewrite: Rewrite) -> Statement:
        """Return the reply's statement, with the parts of the old one that the rewrite keeps."""
        new = self._parse_piece(rewrite.piece, node)
        if "decorators" in rewrite.keeps:
            new = _with_parts(new, old, "decorators", "lines_after_decorators")
        if "bases" in rewrite.keeps:
            new = _with_parts(new, old, "lpar", "bases", "keywords", "rpar")
        if rewrite.header_only:
            return _with_parts(new, old, "body")
        if "docstring" in rewrite.keeps and isinstance(new.body, cst.IndentedBlock):
            block = new.body.with_changes(body=[old.body.body[0], *new.body.body])
            return new.with_changes(body=block)
        return new

    def _last_comments(self, old: Statement, node: ast.stmt) -> list[cst.EmptyLine]:
        """Return the comments that are indented below the last line of an old statement.

        A brief does not show them, so a reply cannot have meant to remove them.
        """
        lines = self._source.lines[last_line(node) : last_line(node) + _lines_below(old)]
        return [
            cst.EmptyLine(
                indent=False,
                whitespace=cst.SimpleWhitespace(indent_of(line)),
                comment=cst.Comment(line.lstrip()) if line.strip() else None,
            )
            for line in lines
        ]

    def _parse_piece(self, piece: Piece, neighbour: ast.stmt) -> Statement:
        """Return a piece as a libcst statement, indented to stand beside `neighbour`."""
        indent = indent_of(self._source.lines[first_line(neighbour) - 1])
        step = step_of(neighbour, self._source.lines) or self._step  # A file may mix several steps.
        lines = indent_piece(piece, indent, step, self._source)
        module = _parse_exactly(text_of(["if 1:", *lines] if indent else lines))
        statement: Statement = module.body[0]
        if indent:
            statement = statement.body.body[0]
        return statement.visit(_Reindent(piece, step, module.default_indent))


class _Reindent(cst.CSTTransformer):
    """A _Reindent gives the blocks of a reply's statement the file's step of indentation."""

    def __init__(self, piece: Piece, step: str, default_step: str) -> None:
        self._default_step = default_step
        # If the piece already has the file's step, its blocks are left as they are. Tidying an
        # oddly indented one would change lines that the edit does not touch.
        self._step = "" if step_of(piece.node, piece.block) == step else step

    def on_visit(self, node: cst.CSTNode) -> bool:
        return not isinstance(node, cst.BaseSmallStatement | cst.BaseExpression)

    def leave_IndentedBlock(
        self, original_node: cst.IndentedBlock, updated_node: cst.IndentedBlock
    ) -> cst.IndentedBlock:
        own = updated_node.indent or self._default_step
        return updated_node.with_changes(indent=self._step or own)


def _statements_in(node: ast.AST) -> Iterator[ast.stmt]:
    """Yield a statement and all those inside it, in the order of the source."""
    if isinstance(node, ast.stmt):
        yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements_in(child)


def _lines_below(node: cst.CSTNode) -> int:
    """Count the comment and blank lines after a statement's code that libcst makes part of it.

    Any further ones belong to the next statement.
    """
    for lines, child in enumerate(reversed(node.children)):
        if not isinstance(child, cst.EmptyLine):
            return lines + _lines_below(child)
    return 0


def _with_parts(new: Statement, old: Statement, *names: str) -> Statement:
    """Return `new` with the named attributes taken from `old`."""
    return new.with_changes(**{name: getattr(old, name) for name in names})


def _led_by(statement: Statement, lines: list[cst.EmptyLine]) -> Statement:
    """Return the statement with these lines in place of the blank ones above it."""
    own = statement.leading_lines
    return statement.with_changes(leading_lines=[*lines, *own[_leading_blanks(own) :]])


def _leading_blanks(lines: Sequence[cst.EmptyLine]) -> int:
    """Count the blank lines before the first comment."""
    return next((place for place, line in enumerate(lines) if line.comment), len(lines))


def _ends_in_comment(lines: Sequence[cst.EmptyLine]) -> bool:
    return bool(lines and lines[-1].comment)
