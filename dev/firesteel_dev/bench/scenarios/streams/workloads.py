"""The streams, and the events that they read."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f
from pyspark.sql.avro.functions import from_avro, to_avro

# A micro-batch spans a minute of event time, and state is kept for about five of them.
START_SECONDS = 1_700_000_040
KEPT_BATCHES = 5
DELAY = f"{KEPT_BATCHES - 1} minutes"
AVRO_FIELDS = {
    "id": "long",
    "user": "long",
    "at": {"type": "long", "logicalType": "timestamp-micros"},
    "kind": "string",
    "page": "string",
    "amount": "double",
}
AVRO_SCHEMA = json.dumps(
    {
        "type": "record",
        "name": "event",
        "fields": [{"name": name, "type": ["null", of]} for name, of in AVRO_FIELDS.items()],
    }
)


@dataclass
class Events:
    """`batches` micro-batches of `rows` events. A tenth of the ids are repeated."""

    spark: SparkSession
    scratch: Path
    broker: Callable[[], str]
    batches: int
    rows: int
    _prepared: set[str] = field(default_factory=set)

    def from_files(self) -> DataFrame:
        """Each micro-batch reads two Parquet files."""
        folder = self.scratch / f"events-{self.rows}"
        if self._is_new(folder.name):
            self._all(partitions=2 * self.batches).write.parquet(str(folder))
            for number, file in enumerate(sorted(folder.glob("*.parquet"))):
                os.utime(file, (START_SECONDS + number, START_SECONDS + number))
        reader = self.spark.readStream.schema(self._all(1).schema)
        return reader.option("maxFilesPerTrigger", 2).parquet(str(folder))

    def from_kafka(self, form: str) -> DataFrame:
        """The events are encoded as `json` or as `avro`."""
        topic, server = f"{form}-{self.rows}", {"kafka.bootstrap.servers": self.broker()}
        if self._is_new(topic):
            whole = f.struct("*")
            value = f.to_json(whole) if form == "json" else to_avro(whole, AVRO_SCHEMA)
            records = self._all(2).select(
                value.alias("value"), f.spark_partition_id().alias("partition")
            )
            records.write.format("kafka").options(topic=topic, **server).save()
        reader = self.spark.readStream.format("kafka").options(
            subscribe=topic, startingOffsets="earliest", maxOffsetsPerTrigger=self.rows, **server
        )
        if form == "json":
            event = f.from_json(f.col("value").cast("string"), self._all(1).schema)
        else:
            event = from_avro("value", AVRO_SCHEMA)
        return reader.load().select(event.alias("event")).select("event.*")

    def _is_new(self, name: str) -> bool:
        is_new = name not in self._prepared
        self._prepared.add(name)
        return is_new

    def _all(self, partitions: int) -> DataFrame:
        return self.spark.range(0, self.batches * self.rows, 1, partitions).selectExpr(
            "xxhash64(if(id % 10 = 9, id - 5, id)) AS id",
            f"pmod(xxhash64(id, 1), {max(self.rows // 10, 1)}) AS user",
            f"timestamp_micros({START_SECONDS}000000 + id * 60000000 div {self.rows}) AS at",
            "element_at(array('view', 'click', 'cart', 'order'), int(id % 4) + 1) AS kind",
            "concat('https://shop.example/items/', pmod(xxhash64(id, 2), 99999)) AS page",
            "pmod(xxhash64(id, 3), 10000) / 4d AS amount",
        )


def filtered(form: str) -> Callable[[Events], DataFrame]:
    return lambda events: events.from_kafka(form).where("kind <> 'view'")


def encoded_again(events: Events) -> DataFrame:
    rows = filtered("json")(events)
    return rows.select(to_avro(f.struct("*"), AVRO_SCHEMA).alias("value"))


def windowed(events: Events) -> DataFrame:
    marked = events.from_files().withWatermark("at", DELAY)
    groups = marked.groupBy(f.window("at", "1 minute"), "user")
    return groups.agg(
        f.count("*").alias("n"), f.sum("amount").alias("total"), f.max("id").alias("last")
    )


def sessions(events: Events) -> DataFrame:
    marked = events.from_files().withWatermark("at", DELAY)
    return marked.groupBy(f.session_window("at", "20 seconds"), "user").agg(f.count("*").alias("n"))


def deduplicated(events: Events) -> DataFrame:
    marked = events.from_files().withWatermark("at", DELAY)
    # Which of two events with one id is kept depends on the order of a shuffle.
    return marked.dropDuplicatesWithinWatermark(["id"]).select("id")


def joined(events: Events) -> DataFrame:
    """Each side has half of the events, and a fifth of those meet."""
    marked = events.from_files().withWatermark("at", DELAY)
    left = marked.where("kind IN ('view', 'cart')").select("id", "at", "page")
    right = marked.where("kind IN ('click', 'order')")
    right = right.selectExpr("id AS other", "at AS later", "amount")
    condition = "id = other AND later BETWEEN at AND at + INTERVAL 30 seconds"
    return left.join(right, f.expr(condition))


@dataclass(frozen=True)
class Workload:
    name: str
    query: Callable[[Events], DataFrame]
    # Of a micro-batch.
    rows: int
    sink: str = "parquet"
    has_state: bool = True


WORKLOADS = [
    Workload("Kafka, from_json, a filter, Delta", filtered("json"), 500_000, "delta", False),
    Workload("Kafka, from_avro, a filter, Delta", filtered("avro"), 500_000, "delta", False),
    Workload("Kafka, from_json, to_avro, Kafka", encoded_again, 200_000, "kafka", False),
    Workload("Windowed aggregate, 1,000,000 keys", windowed, 2_000_000),
    Workload("Windowed aggregate, 10,000 keys", windowed, 20_000),
    Workload("Sessions", sessions, 200_000),
    Workload("Deduplication, 1,000,000 keys", deduplicated, 200_000),
    Workload("Deduplication, 10,000 keys", deduplicated, 2_000),
    Workload("Join, 1,000,000 keys", joined, 200_000),
    Workload("Join, 10,000 keys", joined, 2_000),
    Workload("100 rows from Kafka", filtered("json"), 100, has_state=False),
    Workload("100 rows into a windowed aggregate", windowed, 100),
]
