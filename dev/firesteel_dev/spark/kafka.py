"""A Kafka broker on loopback, and the jars with which Spark reaches it."""

import os
import socket
import subprocess
import time
import uuid
from base64 import urlsafe_b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from firesteel_dev.console import DevError
from firesteel_dev.files import new_log
from firesteel_dev.spark.launch import LOOPBACK
from firesteel_dev.toolchain import maven

BROKER = "org.apache.kafka:kafka_2.13:4.1.2"
PARTITIONS = 2
START_SECONDS = 90
# Of all that the connector depends on, Spark itself lacks only these.
CONNECTOR_JARS = ("spark-sql-kafka", "spark-token-provider-kafka", "kafka-clients", "commons-pool2")


def connector(spark: str) -> list[Path]:
    scala = "2.12" if spark.startswith("3.") else "2.13"
    jars = maven.fetch_with_dependencies(f"org.apache.spark:spark-sql-kafka-0-10_{scala}:{spark}")
    return [jar for jar in jars if jar.name.startswith(CONNECTOR_JARS)]


@contextmanager
def broker() -> Iterator[str]:
    """Gives its address. It creates a topic when one is first written."""
    classes = os.pathsep.join(map(str, maven.fetch_with_dependencies(BROKER)))
    java = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-cp", classes]
    port, controller_port = _free_ports()
    log = new_log("kafka")
    log.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="firesteel-kafka-") as folder, log.open("w") as output:
        settings = Path(folder, "server.properties")
        settings.write_text(_settings(Path(folder, "data"), port, controller_port))
        cluster = urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        formatting = ["format", f"--config={settings}", f"--cluster-id={cluster}"]
        subprocess.run(
            [*java, "kafka.tools.StorageTool", *formatting],
            stdout=output,
            stderr=output,
            check=True,
        )
        with subprocess.Popen(
            [*java, "kafka.Kafka", settings], stdout=output, stderr=output
        ) as server:
            try:
                _await(server, port, log)
                yield f"{LOOPBACK}:{port}"
            finally:
                server.kill()


def _free_ports() -> tuple[int, int]:
    with (
        socket.create_server((LOOPBACK, 0)) as first,
        socket.create_server((LOOPBACK, 0)) as second,
    ):
        return first.getsockname()[1], second.getsockname()[1]


def _settings(data: Path, port: int, controller_port: int) -> str:
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "listeners": f"PLAINTEXT://{LOOPBACK}:{port},CONTROLLER://{LOOPBACK}:{controller_port}",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"1@{LOOPBACK}:{controller_port}",
        "log.dirs": data,
        "log.cleaner.enable": "false",
        "num.partitions": PARTITIONS,
        "offsets.topic.num.partitions": 1,
        "offsets.topic.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "transaction.state.log.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
    }
    return "".join(f"{key}={value}\n" for key, value in settings.items())


def _await(server: subprocess.Popen[bytes], port: int, log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((LOOPBACK, port)) == 0:
                return
        time.sleep(0.2)
    raise DevError(f"Kafka did not start; see {log}")
