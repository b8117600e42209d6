"""`examples/text_pipeline.sql` with pandas UDFs. Prints its seconds and rows as JSON."""

import base64
import gzip
import json
from functools import cache
from typing import Any
from unittest import mock

import jinja2
import pandas
import tiktoken
from markdown_it import MarkdownIt
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.functions import pandas_udf
from semantic_text_splitter import TextSplitter
from tiktoken_ext import openai_public

from firesteel_dev.bench.scenarios.text.workloads import median_seconds


@cache
def tools(vocabulary: str) -> tuple[Any, Any, Any, Any]:
    """Made once in each Python worker."""
    with gzip.open(vocabulary) as lines:
        ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, lines)}
    # tiktoken would download the vocabulary.
    with mock.patch.object(openai_public, "load_tiktoken_bpe", return_value=ranks):
        encoding = tiktoken.Encoding(**openai_public.cl100k_base())
    return (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]),
        TextSplitter.from_tiktoken_model("gpt-4", 64),
        encoding,
        jinja2.Template('Summarise this part of "{{ path }}":\n{{ chunk }}'),
    )


def sections(parser: Any, source: str) -> list[dict[str, str]]:
    found: list[tuple[str, str, list[str]]] = []
    title, level = "", 0
    content: list[str] | None = None
    for token in parser.parse(source):
        if token.type == "heading_open" and token.level == 0:
            level = int(token.tag[1])
        elif token.content:
            parts = token.children or [token]
            text = "".join(" " if "break" in part.type else part.content for part in parts)
            if level == 1:
                title, content = text, None
            elif level == 2:
                content = []
                found.append((text, f"{title} > {text}" if title else text, content))
            elif content is not None:
                content += text.split()
            level = 0
    return [{"heading": h, "path": path, "content": " ".join(words)} for h, path, words in found]


def pipeline(documents: DataFrame, vocabulary: str) -> list[list[str]]:
    def to_sections(md: pandas.Series) -> pandas.Series:
        return md.map(lambda source: sections(tools(vocabulary)[0], source))

    def to_chunks(content: pandas.Series) -> pandas.Series:
        return content.map(tools(vocabulary)[1].chunks)

    def count(chunk: pandas.Series) -> pandas.Series:
        return chunk.map(tools(vocabulary)[2].encode_ordinary).map(len)

    def render(path: pandas.Series, chunk: pandas.Series) -> pandas.Series:
        template = tools(vocabulary)[3]
        return path.combine(chunk, lambda path, chunk: template.render(path=path, chunk=chunk))

    udf: Any = pandas_udf
    section = "array<struct<heading string, path string, content string>>"
    rows = (
        documents.select(F.inline(udf(to_sections, section)("md")))
        .withColumn("chunk", F.explode(udf(to_chunks, "array<string>")("content")))
        .withColumn("tokens", udf(count, "int")("chunk"))
        .withColumn("prompt", udf(render, "string")("path", "chunk"))
        .groupBy("heading")
        .agg(F.count("*"), F.sum("tokens"), F.sum(F.length("prompt")))
        .orderBy("heading")
        .collect()
    )
    return [[str(value) for value in row] for row in rows]


def main(file: str, vocabulary: str, runs: int) -> None:
    documents = SparkSession.builder.getOrCreate().read.parquet(file)
    pipeline(documents.limit(200), vocabulary)
    print(json.dumps(median_seconds(runs, lambda: pipeline(documents, vocabulary))))
