"""Random schemas, values and writer settings, as SQL over `range`."""

import random
from dataclasses import dataclass
from itertools import count

# Each makes a value from a non-negative integer `{n}`.
COMPARABLE = [
    "{n} % 2 = 0",
    "tinyint({n} % 256 - 128)",
    "smallint({n} % 65536 - 32768)",
    "int(hash({n}))",
    "xxhash64({n})",
    "float(hash({n}) / 7)",
    "element_at(array(-0d, 0d, 1e300, double('-Infinity'), {n} / 3), int({n} % 5) + 1)",
    "if({n} % 97 = 0, double('NaN'), {n} * 0.5d)",
    "cast(hash({n}) % 100000 / 100 AS decimal(7, 2))",
    "cast(hash({n}) AS decimal(17, 4))",
    "cast(xxhash64({n}) AS decimal(38, 9))",
    "substring(sha1(string({n})), 1, int({n} % 30))",
    "concat(repeat('é語', 40), string({n}))",
    "unhex(concat(repeat('FF', int({n} % 3) * 40), hex({n})))",
    "date_add(date'1600-01-01', int({n} % 200000))",
    "timestamp_micros({n} % 9000 * 500000000003 - 2000000000000000)",
    "timestamp_ntz'1950-01-01' + make_dt_interval(0, 0, int({n} % 99999))",
]
SETTINGS = {
    "spark.sql.parquet.compression.codec": ["snappy", "zstd", "gzip", "lz4_raw", "none"],
    "spark.sql.parquet.outputTimestampType": ["INT96", "TIMESTAMP_MICROS", "TIMESTAMP_MILLIS"],
    "spark.sql.parquet.writeLegacyFormat": ["false", "false", "true"],
    "spark.sql.files.maxRecordsPerFile": ["0", "0", "777"],
    "parquet.enable.dictionary": ["true", "true", "false"],
    "parquet.bloom.filter.enabled": ["false", "true"],
    "parquet.bloom.filter.max.bytes": ["4096"],
    "parquet.block.size": ["134217728", "30000"],
    "parquet.page.size": ["1048576", "2000"],
    "parquet.page.row.count.limit": ["20000", "100"],
    "parquet.dictionary.page.size": ["1048576", "500"],
}


@dataclass(frozen=True)
class RandomTable:
    query: str
    clauses: str
    settings: dict[str, str]
    # Columns that can be filtered on.
    flat: list[str]


def random_table(seed: int) -> RandomTable:
    dice = random.Random(seed)
    salts = count()

    def number() -> str:
        distinct = dice.choice([1, 3, 200, 1_000_000])
        ascending = f"(id div {dice.choice([1, 50])} + {dice.randrange(100)})"
        return dice.choice([ascending, f"pmod(xxhash64(id, {next(salts)}), {distinct})"])

    def nullable(value: str) -> str:
        share = dice.choice([0, 0, 1, 5, 10])
        return f"if({number()} % 10 < {share}, null, {value})" if share else value

    def atom() -> str:
        return nullable(dice.choice(COMPARABLE).format(n=number()))

    def nested(depth: int) -> str:
        if depth == 0:
            return atom()
        inner = nested(depth - 1)
        return nullable(
            dice.choice(
                [
                    f"transform(array_repeat(id, int({number()} % 4)), id -> {inner})",
                    f"named_struct('first', {atom()}, 'second', {inner})",
                    f"map_filter(map(1, {inner}, 2, null), (k, v) -> k <= {number()} % 3)",
                ]
            )
        )

    flat = {f"a{index}": atom() for index in range(dice.randint(2, 6))}
    deep = {f"n{index}": nested(dice.randint(1, 3)) for index in range(dice.randint(0, 3))}
    columns = ", ".join(f"{value} AS {name}" for name, value in (flat | deep).items())
    rows = dice.choice([1, 300, 3000, 3000])
    return RandomTable(
        f"SELECT id, {columns}, concat('p ', id % 3) AS part FROM range(0, {rows}, 1, 2)",
        "USING parquet" + dice.choice(["", " PARTITIONED BY (part)"]),
        {key: dice.choice(values) for key, values in SETTINGS.items()},
        list(flat),
    )
