"""Writes the tables as Parquet files: `tables.py FOLDER SCALE`. Their prose is Python's manual."""

import json
import random
import sys
from collections.abc import Callable
from pathlib import Path
from pydoc_data.topics import topics

import pyarrow
import pyarrow.parquet

from firesteel_dev.bench.scenarios.text import workloads

TOKENS = [token for text in topics.values() for token in text.split() if len(token) < 20]
WORDS = [token for token in TOKENS if token.isascii() and token.isalpha()]
RANDOM = random.Random(1)


def run_of(source: list[str], count: int) -> str:
    start = RANDOM.randrange(len(source) - count)
    return " ".join(source[start : start + count])


def words(count: int) -> str:
    return run_of(WORDS, count)


def order() -> dict[str, object]:
    user = {"name": words(2), "address": {"city": words(1), "zip": RANDOM.randrange(99999)}}
    items = [{"count": RANDOM.randrange(6), "price": RANDOM.randrange(999)} for _ in range(4)]
    return {"json": json.dumps({"id": RANDOM.randrange(10**9), "user": user, "items": items})}


def letter() -> dict[str, object]:
    urgent = RANDOM.random() < 0.5
    return {"name": words(2), "urgent": urgent, "subject": words(15), "tags": words(3).split()}


def document() -> dict[str, object]:
    blocks = [f"# {words(3)}", f"{words(15)}."]
    for heading in RANDOM.sample(["Install", "Usage", "Options", "Limits", "Notes"], 2):
        rest = words(RANDOM.randrange(5, 50))
        blocks += [
            f"## {heading}",
            f"{words(12)} **{words(2)}** {words(8)}. A `{words(1)}` {rest}.",
            f"- {words(4)}\n- [{words(2)}](https://example.com)",
        ]
    return {"md": "\n\n".join([*blocks, f"```sh\n{words(4)}\n```\n"])}


def pair() -> dict[str, object]:
    text = words(12)[:25]
    return {"a": text, "b": "".join(c if RANDOM.random() < 0.8 else "x" for c in text)}


def subtitle() -> dict[str, object]:
    cue = "{0}\n00:00:0{0},000 --> 00:00:0{0},900\n{1}\n"
    return {"text": "\n".join(cue.format(index, words(8)) for index in range(1, 9))}


ROWS: dict[str, Callable[[], dict[str, object]]] = {
    "orders": order,
    "letters": letter,
    "documents": document,
    "pipeline": document,
    "prose": lambda: {"text": f"{run_of(TOKENS, 50)}\n\n{run_of(TOKENS, 35)}"},
    "pairs": pair,
    "messages": lambda: {
        "text": f"{words(8)} order {RANDOM.randrange(10**6)} for {words(5)}",
        "position": RANDOM.randrange(1, 3),
    },
    "vectors": lambda: {
        "json": json.dumps([round(RANDOM.uniform(-1, 1), 6) for _ in range(workloads.DIMENSIONS)])
    },
    "subtitles": subtitle,
}


def main(folder: Path, scale: float) -> None:
    sizes = {workload.table: workload.rows(scale) for workload in workloads.WORKLOADS}
    sizes["pipeline"] = workloads.scaled_rows(workloads.PIPELINE_COPIES, scale)
    for name, rows in sizes.items():
        distinct = pyarrow.Table.from_pylist([ROWS[name]() for _ in range(workloads.DISTINCT_ROWS)])
        table = pyarrow.concat_tables([distinct] * (rows // len(distinct)))
        # With a dictionary, an engine could notice the copies.
        pyarrow.parquet.write_table(
            table, folder / f"{name}.parquet", use_dictionary=False, row_group_size=100_000
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
