"""The table libraries that tests and benchmarks use. The product has none of them."""

from dataclasses import replace
from pathlib import Path

from firesteel_dev.spark.launch import Launch
from firesteel_dev.toolchain import maven

ICEBERG = "1.12.0"
DELTA_4 = ("spark_4.1_2.13", "storage", "kernel-api", "kernel-defaults", "kernel-unitycatalog")
# By the line of Spark.
ARTIFACTS = {
    "3.5": [
        "io.delta:delta-spark_2.12:3.3.2",
        "io.delta:delta-storage:3.3.2",
        f"org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:{ICEBERG}",
    ],
    "4.1": [
        *(f"io.delta:delta-{name}:4.4.1" for name in DELTA_4),
        f"org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:{ICEBERG}",
    ],
}
EXTENSIONS = (
    "io.delta.sql.DeltaSparkSessionExtension",
    "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
)


def jars(spark_line: str) -> list[Path]:
    return [maven.fetch(artifact) for artifact in ARTIFACTS[spark_line]]


def added_to(launch: Launch, spark_line: str, warehouse: Path) -> Launch:
    """Adds Delta, and an Iceberg catalog that is called `ice`."""
    extensions = [*EXTENSIONS, *filter(None, [launch.settings.get("spark.sql.extensions")])]
    settings = {
        "spark.sql.extensions": ",".join(extensions),
        "spark.sql.warehouse.dir": str(warehouse / "delta"),
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalog.ice": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.ice.type": "hadoop",
        "spark.sql.catalog.ice.warehouse": str(warehouse / "iceberg"),
    }
    return replace(launch, libraries=jars(spark_line)).with_settings(settings)
