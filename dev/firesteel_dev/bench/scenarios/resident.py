"""The peak resident size of an executor with default settings, beside what its container allows."""

import tempfile
import time
from contextlib import suppress
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession
from pyspark.sql.pandas.functions import pandas_udf

from firesteel_dev.bench.report import aligned
from firesteel_dev.console import DevError, say, step
from firesteel_dev.spark import launch, python_session
from firesteel_dev.spark.answers import Answer, compare
from firesteel_dev.spark.jvm import read_answer
from firesteel_dev.spark.plans import NATIVE_PREFIX
from firesteel_dev.suites import TPCH
from firesteel_dev.toolchain import jar

WAREHOUSE = "spark.sql.warehouse.dir"
EXECUTOR = "CoarseGrainedExecutorBackend"
ERROR_TEXT = 600
# The default overhead. YARN and Kubernetes end an executor that takes more beside its heap.
OVERHEAD_SHARE = 0.1
LEAST_OVERHEAD_MIB = 384

# The rows and columns of each table, besides `id`.
TABLES = {
    "events": (200_000, "id % 4 AS k, pmod(hash(id), 20000) AS u, md5(string(id)) AS s"),
    "vectors": (2000, "transform(sequence(1, 768), i -> float(hash(id, i) / 2e9)) AS a"),
    "lists": (4, "sequence(id, id + 19999) AS a"),
    "documents": (10_000, "repeat(md5(string(id % 5)), 3000) AS doc"),
    "essays": (2_000_000, "repeat(md5(string(id)), 32) AS doc"),
}
DISTINCT_COUNTS = ", ".join(f"count(DISTINCT (u + id) % {n + 2})" for n in range(100))
ONE_TASK = "(SELECT /*+ COALESCE(1) */ * FROM essays)"
MEMORY_HEAVY = {
    "broadcast": """SELECT /*+ BROADCAST(orders) */ sum(hash(orders.*, l_partkey))
        FROM lineitem JOIN orders ON l_orderkey = o_orderkey""",
    "join": """SELECT /*+ MERGE(orders) */ sum(hash(orders.*, lineitem.*))
        FROM lineitem JOIN orders ON l_orderkey = o_orderkey""",
    "groups": """SELECT count(*), max(n)
        FROM (SELECT l_comment, count(*) AS n FROM lineitem GROUP BY 1)""",
    "sort": """SELECT sum(hash(o_comment, n))
        FROM (SELECT o_comment, rank() OVER (ORDER BY o_comment) AS n FROM orders)""",
    "lambda": "SELECT max(array_max(transform(a, (x, i) -> x * a[i]))) FROM vectors",
    "explode": "SELECT sum(x - get(a, p - 1)) FROM lists LATERAL VIEW posexplode(a) AS p, x",
    "array-join": """SELECT count(*) FROM (SELECT * FROM events WHERE id < 10000)
        CROSS JOIN (SELECT collect_set(u) AS ids FROM events) WHERE array_contains(ids, id)""",
    "distinct": f"SELECT {DISTINCT_COUNTS} FROM events WHERE id < 20000",
    "strings-to-jvm": """SELECT sum(n) FROM
        (SELECT length(java_method('java.lang.String', 'valueOf', doc)) AS n FROM documents)""",
    # The table has 2 GB of strings.
    "long-window": f"""SELECT sum(octet_length(doc) * n) FROM
        (SELECT doc, row_number() OVER (PARTITION BY id ORDER BY id) AS n FROM {ONE_TASK})""",
    "long-pandas-udf": f"SELECT sum(pandas_length(doc)) FROM {ONE_TASK}",
    "long-write": f"INSERT INTO essays_copy {ONE_TASK}",
    "wide-write": "INSERT INTO lineitem_copy TABLE lineitem",
}


def run(
    scale: float,
    queries: list[str],
    full_heap: bool,
    with_spark: bool,
    collector: str,
    heap: int,
    slots: int,
) -> None:
    texts = TPCH.queries() | MEMORY_HEAVY
    if unknown := [name for name in queries if name not in texts]:
        raise DevError(f"no query {unknown[0]!r}; choose from {', '.join(texts)}")
    texts = {name: texts[name] for name in queries or texts}
    options = f"-XX:+Use{collector}GC"
    if full_heap:
        options += f" -Xms{heap}m -XX:+AlwaysPreTouch"
    settings = {
        "spark.executor.memory": f"{heap}m",
        "spark.executor.cores": str(slots),
        "spark.executor.extraJavaOptions": options,
        "spark.log.level": "ERROR",
    }
    master = f"local-cluster[1,{slots},{heap}]"
    started = launch.firesteel(jar.existing(), master).with_settings(settings)
    engines = ["spark", "firesteel"] if with_spark else ["firesteel"]
    answers: dict[str, Answer] = {}
    rows = {name: [name] for name in texts}
    # Each engine gets a new executor, since a heap that has grown seldom shrinks.
    for engine in engines:
        switch = python_session.switch(engine == "firesteel")
        with (
            tempfile.TemporaryDirectory(prefix="firesteel-bench-") as scratch,
            python_session.started(started.with_settings(switch | {WAREHOUSE: scratch})) as spark,
        ):
            _add_tables(spark, TPCH.data(scale), Path(scratch), " ".join(texts.values()))
            for name, sql in texts.items():
                rows[name] += _measure(spark, name, sql, answers)
                say(f"{engine:<10} {name:<16} {'  '.join(rows[name][-3:])}")
    columns = [f"{engine}, {unit}" for engine in engines for unit in ("MiB", "s", "Spark's nodes")]
    print(aligned([["Query", *columns], *rows.values()]))
    container = heap + max(int(heap * OVERHEAD_SHARE), LEAST_OVERHEAD_MIB)
    over = [name for name, (*_, peak, _, _) in rows.items() if not _is_within(peak, container)]
    if over:
        raise DevError(f"not within {container} MiB: {', '.join(over)}")


def _is_within(peak: str, container: int) -> bool:
    return peak.isdigit() and int(peak) <= container


def _add_tables(spark: SparkSession, tpch: Path, scratch: Path, all_sql: str) -> None:
    with step("Writing the tables"):
        for name, (rows, columns) in TABLES.items():
            if name in all_sql:
                df = spark.sql(f"SELECT id, {columns} FROM range(0, {rows}, 1, 1)")
                df.write.parquet(f"{scratch}/{name}.parquet")
    for table in [*tpch.glob("*.parquet"), *scratch.glob("*.parquet")]:
        df = spark.read.parquet(str(table))
        df.createOrReplaceTempView(table.stem)
        if (copy := f"{table.stem}_copy") in all_sql:
            spark.catalog.createTable(copy, str(scratch / copy), "parquet", df.schema)
    length = pandas_udf(lambda texts: texts.str.len(), "int")  # type: ignore[call-overload]
    spark.udf.register("pandas_length", length)


def _measure(spark: SparkSession, name: str, sql: str, answers: dict[str, Answer]) -> list[str]:
    """Three cells: the peak in MiB or a word for the failure, the seconds, and Spark's nodes."""
    before = _executors(spark)
    for process in before:
        # Resets the kernel's record of the peak resident size to the current size.
        (process / "clear_refs").write_text("5")
    began = time.perf_counter()
    try:
        df = spark.sql(sql)
        answer = read_answer(spark._jvm, df._jdf, df._jdf.collectAsList())
    except (PySparkException, Py4JJavaError) as error:
        say(f"{name}: {str(error)[:ERROR_TEXT]}")
        return ["failed", "", ""]
    plan = python_session.plan_of(df)
    is_accelerated = any(node.name.startswith(NATIVE_PREFIX) for node in plan.walk())
    left = ", ".join(plan.fallbacks()) if is_accelerated else "all"
    how = [f"{time.perf_counter() - began:.1f}", left]
    if not compare(answers.setdefault(name, answer), answer, tie_groups=list).matches:
        return ["differs", *how]
    after = _executors(spark)
    if before and after != before:
        return ["lost", *how]
    return [str(int(_status(after[0], "VmHWM")) // 1024), *how]


def _executors(spark: SparkSession) -> list[Path]:
    """The folders in /proc of a local cluster's executors, which are children of the driver."""
    driver = str(python_session.jvm_process_id(spark))
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if _status(process, "PPid") == driver and EXECUTOR in (process / "cmdline").read_text():
                found.append(process)
    return found


def _status(process: Path, field: str) -> str:
    return (process / "status").read_text().partition(f"{field}:")[2].split()[0]
