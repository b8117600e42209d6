"""The tables and queries of `dev/bench cluster`."""

from dataclasses import dataclass, field

from firesteel_dev.spark.object_store import BUCKET


@dataclass(frozen=True)
class Table:
    """A table of one generated file, repeated `copies` times."""

    rows: int
    columns: str
    copies: int
    format: str = "parquet"
    options: dict[str, str] = field(default_factory=dict)

    @property
    def query(self) -> str:
        return f"SELECT id, {self.columns} FROM range(0, {self.rows}, 1, 1)"


def _columns(count: int, value: str) -> str:
    return ", ".join(f"{value.format(n)} AS c{n}" for n in range(count))


def _maxima(columns: range) -> str:
    """Takes the maxima of absolute values, which a file's statistics cannot answer."""
    return ", ".join(f"max(abs(c{n}))" for n in columns)


DOUBLE = "xxhash64(id, {}) / 1e9"
WORDS = "'value-' || pmod(hash(id, {}), 50)"
TEXT = "md5(string(id)) AS text, date_add(DATE '2020-01-01', int(id % 900)) AS day"
LETTERS = "translate(repeat(sha2(string(id), 512), 3), '0123456789abcdef', 'ACGTACGTACGTACGT')"
PAGES_OF_2000_ROWS = {"parquet.page.row.count.limit": "2000"}

STORED_TABLES = {
    "wide": Table(50_000, _columns(60, DOUBLE), 16),
    "indexed": Table(60_000, _columns(100, DOUBLE), 1, options=PAGES_OF_2000_ROWS),
    "thousand": Table(10_000, _columns(1000, "hash(id, {}) div 2"), 16),
    "small": Table(1000, _columns(5, DOUBLE), 5000),
    "medium": Table(20_000, _columns(5, DOUBLE), 500),
    "csv": Table(1_000_000, TEXT, 4, "csv"),
    "json": Table(2000, TEXT, 500, "json"),
}
SCANS = {
    "20 of 60 columns": f"SELECT {_maxima(range(0, 60, 3))} FROM wide",
    "All 60 columns": "SELECT max(hash(*)) FROM wide",
    "50 of 1,000 columns": f"SELECT {_maxima(range(0, 1000, 20))} FROM thousand",
    "A look-up by page index": "SELECT * FROM indexed WHERE id = 34567",
    "The first five rows": "SELECT * FROM wide LIMIT 5",
    "5,000 Parquet files of 50 kB": "SELECT max(c1) FROM small",
    "500 Parquet files of 1 MB": "SELECT max(c1), max(c3) FROM medium",
    "Large CSV files": "SELECT max(text), max(day) FROM csv",
    "500 small JSON files": "SELECT max(text), max(day) FROM json",
    "20 of 60 columns of an Iceberg table": f"SELECT {_maxima(range(0, 60, 3))} FROM ice.db.wide",
}
ICEBERG_WAREHOUSE = f"{BUCKET}/iceberg"

# The rows of each write, and its table's clauses.
WRITES = {
    "A copy to Parquet": ("TABLE wide", "USING parquet"),
    "Four files from each task": ("TABLE wide", "USING parquet OPTIONS (maxRecordsPerFile 12500)"),
    "A copy to CSV": ("TABLE csv", "USING csv"),
}

LOCAL_TABLES = {
    "narrow": Table(1_000_000, f"{TEXT}, {_columns(2, DOUBLE)}", 16),
    "strings": Table(50_000, _columns(80, WORDS), 8),
    "integers": Table(9000, _columns(1000, "pmod(hash(id, {}), 1000)"), 8),
    "sequences": Table(30_000, f"{LETTERS} AS dna", 4),
    "documents": Table(
        100,
        "concat_ws(' ', transform(sequence(1, 30000), n -> md5(string(id * n)))) AS doc, "
        "transform(sequence(1, 50000), n -> pmod(hash(id, n), 30000)) AS numbers",
        2,
    ),
}
SHUFFLED = {"narrow": "5 columns", "strings": "80 short strings", "integers": "1,000 integers"}
PARTITIONS = (200, 2000, 10_000)

# PATTERNS read the table `sequences`. LARGE_VALUES read `documents`, whose values reach a megabyte.
PATTERNS = ("dna RLIKE '[AG].{24}TTTTTT'", "regexp_extract(dna, '(A.{10,40}?TTTTTT)')")
LARGE_VALUES = (
    "repeat(left(doc, 3), 300000)",
    "rpad('a', 1000000, left(doc, 3))",
    "concat(doc, doc)",
    "upper(doc)",
    "initcap(doc)",
    "reverse(doc)",
    "trim(BOTH '0123456789abcdef ' FROM doc)",
    "replace(doc, 'ab', 'x')",
    "translate(doc, 'abc', 'xyz')",
    "substring(doc, 500000, 400000)",
    "substring_index(doc, ' ', -20000)",
    "locate('ffffffff', doc)",
    "doc LIKE '%ab_cd%ff_ff_ff%'",
    "regexp_replace(doc, '[0-9]+', '#')",
    "split(doc, ' ')",
    "base64(binary(doc))",
    "hex(doc)",
    "url_encode(doc)",
    "encode(doc, 'UTF-16')",
    "md5(doc)",
    "sha2(doc, 256)",
    "crc32(doc)",
    "xxhash64(doc)",
    "levenshtein(left(doc, 1500), right(doc, 1500))",
    "to_json(struct(doc, numbers))",
    "get_json_object(to_json(struct(doc)), '$.doc')",
    "string(numbers)",
    "sort_array(numbers)",
    "array_distinct(numbers)",
    "array_except(numbers, slice(numbers, 1, 1000))",
    "array_repeat(id, 100000)",
    "sequence(id, id + 100000)",
    "aggregate(numbers, 0L, (sum, n) -> sum + n)",
)
