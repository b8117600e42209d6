"""Times fenic: `on_fenic.py FOLDER SCALE RUNS`. Prints seconds and sums as JSON.

Its functions are compiled to Polars expressions and run on one batch, without fenic's session,
which is its fastest form.
"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import fenic
import polars
from fenic._backends.local.transpiler.expr_converter import ExprConverter

from firesteel_dev.bench.scenarios.text import workloads


def expressions() -> dict[str, Any]:
    text, col = fenic.text, fenic.col
    variables = {name: col(name) for name in ("name", "urgent", "subject", "tags")}
    embedding = col("json").cast(fenic.EmbeddingType(workloads.DIMENSIONS, "benchmark"))
    embedding._logical_expr.source_type = fenic.JsonType
    columns = {
        "jq, nested field": fenic.json.jq("json", ".user.address.city"),
        "jq, filter and sum": fenic.json.jq("json", workloads.SUM_FILTER),
        "jinja_render": text.jinja(workloads.TEMPLATE, **variables),
        "markdown_to_json": fenic.markdown.to_json("md"),
        "markdown_sections": fenic.markdown.extract_header_chunks("md", 2),
        "chunk_recursive, characters": text.recursive_character_chunk("text", 200, 0),
        "chunk_recursive, tokens": text.recursive_token_chunk("text", 48, 0),
        "count_tokens": text.count_tokens("text"),
        "fuzzy_ratio": text.compute_fuzzy_ratio("a", col("b")),
        "regexp_group_instr": text.regexp_instr("text", workloads.PATTERN, col("position")),
        "json_to_embedding": embedding,
        "parse_transcript": text.parse_transcript("text", "srt"),
    }
    return {name: ExprConverter(None).convert(of._logical_expr) for name, of in columns.items()}


def total(file: Path, rows: int, expression: Any) -> float:
    """The sum of the results, or of their lengths."""
    results = polars.read_parquet(file, n_rows=rows).rechunk().select(expression).to_series()
    if results.dtype == polars.String:
        results = results.str.len_chars()
    elif results.dtype == polars.List:
        results = results.list.len()
    elif results.dtype == polars.Array:
        results = results.arr.len()
    return float(results.sum())


def main(folder: Path, scale: float, runs: int) -> None:
    compiled, results = expressions(), {}
    for workload in workloads.WORKLOADS:
        file, expression = folder / f"{workload.table}.parquet", compiled[workload.name]
        total(file, 10, expression)
        work = partial(total, file, workload.rows(scale, fenic=True), expression)
        results[workload.name] = workloads.median_seconds(runs, work)
    print(json.dumps(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]))
