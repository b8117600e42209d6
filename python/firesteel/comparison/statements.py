"""Cuts a file of Spark SQL into statements."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""(?P<blank>\s+|--(?:\\\n|[^\n])*)
      | (?P<comment>/\*)
      | (?P<end>;)
      | (?<!\w)[rR](?:'[^']*'|"[^"]*")
      | '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" | `[^`]*` | \$\$.*?\$\$
      | (?P<unclosed>['"`])
      | .""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


class SqlFileError(ValueError):
    """A quote or a comment is not closed."""


@dataclass(frozen=True)
class Statement:
    line: int
    text: str


def split(source: str) -> Iterator[Statement]:
    def line(position: int) -> int:
        return source.count("\n", 0, position) + 1

    position, start = 0, None
    while token := _TOKEN.match(source, position):
        position = token.end()
        if token.lastgroup == "unclosed":
            raise SqlFileError(f"the {token[0]} on line {line(token.start())} is not closed")
        if token.lastgroup == "comment":
            position = _comment_end(source, position)
            if position < 0:
                raise SqlFileError(f"the comment on line {line(token.start())} is not closed")
        elif token.lastgroup == "end" and start is not None:
            yield Statement(line(start), source[start : token.start()].rstrip())
            start = None
        elif token.lastgroup is None and start is None:
            start = token.start()
    if start is not None:
        yield Statement(line(start), source[start:].rstrip())


def _comment_end(source: str, position: int) -> int:
    """The position after the end of a comment, or -1 if it has none. Spark's comments nest."""
    depth = 1
    for mark in _COMMENT_MARK.finditer(source, position):
        depth += 1 if mark[0] == "/*" else -1
        if depth == 0:
            return mark.end()
    return -1
