"""What is timed. Each table holds copies of the same few thousand rows."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

DISTINCT_ROWS = 2000

SUM_FILTER = "[.items[] | select(.count > 2) | .price] | add"
TEMPLATE = (
    "Dear {{ name }}, {% if urgent %}urgent: {% endif %}{{ subject }}"
    "{% for tag in tags %} #{{ tag }}{% endfor %}"
)
PATTERN = r"order (\d+) for (\w+)"
DIMENSIONS = 64


@dataclass(frozen=True)
class Workload:
    name: str
    table: str
    # A number for each row, whose sum shows that both sides did the same work.
    sql: str
    copies: int
    # Fewer where fenic would take minutes.
    fenic_copies: int
    # False where the two differ by design, as `docs/text.md` describes.
    same_answer: bool = True

    def rows(self, scale: float, fenic: bool = False) -> int:
        return scaled_rows(self.fenic_copies if fenic else self.copies, scale)


def scaled_rows(copies: int, scale: float) -> int:
    return max(1, round(copies * scale)) * DISTINCT_ROWS


WORKLOADS = (
    Workload("jq, nested field", "orders", "size(jq(json, '.user.address.city'))", 250, 125),
    Workload("jq, filter and sum", "orders", f"size(jq(json, '{SUM_FILTER}'))", 250, 50),
    Workload(
        "jinja_render",
        "letters",
        f"length(jinja_render('{TEMPLATE}', struct(name, urgent, subject, tags)))",
        300,
        150,
    ),
    Workload("markdown_to_json", "documents", "length(markdown_to_json(md))", 40, 4),
    Workload("markdown_sections", "documents", "size(markdown_sections(md, 2))", 40, 1),
    Workload(
        "chunk_recursive, characters", "prose", "size(chunk_recursive(text, 200))", 100, 50, False
    ),
    Workload(
        "chunk_recursive, tokens",
        "prose",
        "size(chunk_recursive(text, 48, 0, 'token'))",
        100,
        4,
        False,
    ),
    Workload("count_tokens", "prose", "count_tokens(text)", 100, 20),
    Workload("fuzzy_ratio", "pairs", "fuzzy_ratio(a, b)", 2500, 2500),
    Workload(
        "regexp_group_instr",
        "messages",
        f"regexp_group_instr(text, r'{PATTERN}', position)",
        1000,
        250,
    ),
    Workload(
        "json_to_embedding", "vectors", f"size(json_to_embedding(json, {DIMENSIONS}))", 150, 75
    ),
    Workload("parse_transcript", "subtitles", "size(parse_transcript(text, 'srt'))", 200, 25),
)

# The table `pipeline` holds this many copies of the documents.
PIPELINE_COPIES = 4

T = TypeVar("T")


def median_seconds(runs: int, work: Callable[[], T]) -> tuple[float, T]:
    """The median time of `work`, and its last result."""
    seconds = []
    for _ in range(runs):
        began = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds), result
