"""One bucket of an S3 server on loopback, with the latency and bandwidth of a real store.

It serves what Hadoop's S3A asks for, and checks no signature. An object is a file, so existing
tables are added without a copy.
"""

import shutil
import threading
import time
import uuid
from bisect import bisect_left, insort
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice, takewhile
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from firesteel_dev.spark.launch import LOOPBACK
from firesteel_dev.toolchain import maven

BUCKET = "s3a://bucket"
# The versions that the Hadoop inside Spark 4.1 is built with.
CONNECTOR = (
    "org.apache.hadoop:hadoop-aws:3.4.2",
    "software.amazon.awssdk:bundle:2.29.52",
    "software.amazon.s3.analyticsaccelerator:analyticsaccelerator-s3:1.2.1",
)
STEP_BYTES = 256 << 10
MODIFIED = "<LastModified>2024-01-01T00:00:00.000Z</LastModified>"
TAG = '"1"'


def connector_settings() -> dict[str, str]:
    return {"spark.driver.extraClassPath": ":".join(str(maven.fetch(a)) for a in CONNECTOR)}


def account_settings(endpoint: str) -> dict[str, str]:
    """Hadoop's settings for a server on loopback. With these, S3A contacts no other host."""
    return {
        "fs.s3a.endpoint": endpoint,
        "fs.s3a.endpoint.region": "us-east-1",
        "fs.s3a.path.style.access": "true",
        "fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "fs.s3a.access.key": "test",
        "fs.s3a.secret.key": "test",
    }


@dataclass
class Store:
    """The bucket's objects and counters. `bytes_per_second` limits each request separately."""

    uploads: Path
    latency: float
    bytes_per_second: float
    endpoint: str = ""
    requests: int = 0
    bytes_sent: int = 0
    objects: dict[str, Path] = field(default_factory=dict)
    sorted_keys: list[str] = field(default_factory=list)
    lock: threading.RLock = field(default_factory=threading.RLock)

    def settings(self) -> dict[str, str]:
        account = account_settings(self.endpoint)
        return connector_settings() | {f"spark.hadoop.{key}": account[key] for key in account}

    def put(self, key: str, file: Path) -> None:
        with self.lock:
            if key not in self.objects:
                insort(self.sorted_keys, key)
            self.objects[key] = file

    def delete(self, key: str) -> None:
        with self.lock:
            if self.objects.pop(key, None):
                del self.sorted_keys[bisect_left(self.sorted_keys, key)]

    def listing(self, prefix: str, delimiter: str, after: str) -> Iterator[tuple[str, Path | None]]:
        """Lists each key with its file, and each common prefix with None."""
        with self.lock:
            later = self.sorted_keys[bisect_left(self.sorted_keys, max(prefix, after)) :]
            found = [(k, self.objects[k]) for k in takewhile(lambda k: k.startswith(prefix), later)]
        for key, file in found:
            end = key.find(delimiter, len(prefix)) if delimiter else -1
            name = key if end < 0 else key[: end + len(delimiter)]
            if name > after:
                yield name, file if end < 0 else None
                after = name


@contextmanager
def served(uploads: Path, latency: float, bytes_per_second: float) -> Iterator[Store]:
    server = _Server(Store(uploads, latency, bytes_per_second))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield server.store
    finally:
        server.shutdown()
        server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, store: Store) -> None:
        super().__init__((LOOPBACK, 0), _Request)
        self.store = store
        store.endpoint = f"http://{LOOPBACK}:{self.server_port}"


class _Request(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        try:
            super().handle()
        except ConnectionError:
            # A client that needs no more of an object drops its connection.
            self.close_connection = True

    def log_message(self, format: str, *args: object) -> None:
        """A line for each request would drown the results."""

    def do_HEAD(self) -> None:
        store, key, _ = self._begin()
        if file := store.objects.get(key):
            self._send_headers(HTTPStatus.OK, file.stat().st_size)
        else:
            self._send_headers(HTTPStatus.NOT_FOUND if key else HTTPStatus.OK, 0)

    def do_GET(self) -> None:
        store, key, query = self._begin()
        if "uploads" in query:
            self._send_xml("ListMultipartUploadsResult", "<IsTruncated>false</IsTruncated>")
        elif not key:
            self._send_listing(query)
        elif file := store.objects.get(key):
            self._send_range(file)
        else:
            self._send_xml("Error", "<Code>NoSuchKey</Code>", HTTPStatus.NOT_FOUND)

    def do_PUT(self) -> None:
        store, key, query = self._begin()
        body = self._read_body()
        if source := self.headers["x-amz-copy-source"]:
            store.put(key, store.objects[_key_of(source)])
            self._send_xml("CopyObjectResult", f"<ETag>{TAG}</ETag>{MODIFIED}")
            return
        is_part = "uploadId" in query
        name = f"{query['uploadId']}.{int(query['partNumber']):05}" if is_part else uuid.uuid4().hex
        (store.uploads / name).write_bytes(body)
        time.sleep(len(body) / store.bytes_per_second)
        if not is_part:
            store.put(key, store.uploads / name)
        self._send_headers(HTTPStatus.OK, 0)

    def do_POST(self) -> None:
        store, key, query = self._begin()
        body = self._read_body()
        if "delete" in query:
            for name in ElementTree.fromstring(body).iterfind("{*}Object/{*}Key"):
                store.delete(name.text or "")
            self._send_xml("DeleteResult", "")
        elif "uploads" in query:
            upload = f"<UploadId>{uuid.uuid4().hex}</UploadId>"
            self._send_xml("InitiateMultipartUploadResult", upload)
        else:
            whole = store.uploads / query["uploadId"]
            with whole.open("wb") as output:
                for part in sorted(store.uploads.glob(f"{whole.name}.*")):
                    with part.open("rb") as source:
                        shutil.copyfileobj(source, output)
            store.put(key, whole)
            self._send_xml("CompleteMultipartUploadResult", f"<ETag>{TAG}</ETag>")

    def do_DELETE(self) -> None:
        store, key, query = self._begin()
        if "uploadId" not in query:
            store.delete(key)
        self._send_headers(HTTPStatus.NO_CONTENT, 0)

    def _begin(self) -> tuple[Store, str, dict[str, str]]:
        store, url = self.server.store, urlsplit(self.path)
        with store.lock:
            store.requests += 1
        time.sleep(store.latency)
        return store, _key_of(url.path), dict(parse_qsl(url.query, keep_blank_values=True))

    def _read_body(self) -> bytes:
        if not self.headers["x-amz-decoded-content-length"]:
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        # Without TLS, the client signs its upload in chunks.
        chunks = []
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            chunks.append(self.rfile.read(size))
            self.rfile.readline()
        while self.rfile.readline().strip():
            pass
        return b"".join(chunks)

    def _send_listing(self, query: dict[str, str]) -> None:
        most = int(query.get("max-keys", 1000))
        prefix, after = query.get("prefix", ""), query.get("continuation-token", "")
        listing = self.server.store.listing(prefix, query.get("delimiter", ""), after)
        entries = list(islice(listing, most + 1))
        parts = [f"<IsTruncated>{str(len(entries) > most).lower()}</IsTruncated>"]
        if len(entries) > most:
            last = escape(entries[most - 1][0])
            parts.append(f"<NextContinuationToken>{last}</NextContinuationToken>")
        for name, file in entries[:most]:
            if file:
                about = f"<Size>{file.stat().st_size}</Size><ETag>{TAG}</ETag>{MODIFIED}"
                parts.append(f"<Contents><Key>{escape(name)}</Key>{about}</Contents>")
            else:
                parts.append(f"<CommonPrefixes><Prefix>{escape(name)}</Prefix></CommonPrefixes>")
        self._send_xml("ListBucketResult", "".join(parts))

    def _send_range(self, file: Path) -> None:
        store, size = self.server.store, file.stat().st_size
        first, _, last = (self.headers["Range"] or "0-").removeprefix("bytes=").partition("-")
        start, end = int(first), min(int(last or size) + 1, size)
        extent = {"Content-Range": f"bytes {start}-{end - 1}/{size}"}
        self._send_headers(HTTPStatus.PARTIAL_CONTENT, end - start, extent)
        began = time.monotonic()
        with file.open("rb") as source:
            for position in range(start, end, STEP_BYTES):
                due = began + (position - start) / store.bytes_per_second
                time.sleep(max(due - time.monotonic(), 0))
                sent = self.connection.sendfile(source, position, min(STEP_BYTES, end - position))
                with store.lock:
                    store.bytes_sent += sent

    def _send_xml(self, root: str, content: str, status: HTTPStatus = HTTPStatus.OK) -> None:
        body = f"<{root}>{content}</{root}>".encode()
        self._send_headers(status, len(body))
        self.wfile.write(body)

    def _send_headers(
        self, status: HTTPStatus, size: int, more: dict[str, str] | None = None
    ) -> None:
        self.send_response(status)
        usual = {"ETag": TAG, "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        for name, value in (usual | {"Content-Length": str(size)} | (more or {})).items():
            self.send_header(name, value)
        self.end_headers()


def _key_of(path: str) -> str:
    """The object's key in a path of the form `/bucket/key`."""
    return unquote(path).lstrip("/").partition("/")[2]
