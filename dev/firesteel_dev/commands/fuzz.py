"""Fuzz the parsers and decoders with libFuzzer and overflow checks. It needs a C++ compiler.

An input that finds a fault is saved in native-engine/fuzz/findings, where the Rust tests run it.
"""

import argparse
import os
from pathlib import Path

from firesteel_dev import console
from firesteel_dev.files import ROOT, cache_root
from firesteel_dev.toolchain import prerequisites
from firesteel_dev.toolchain.cargo import claim_target

TARGETS = (
    "parquet",
    "orc",
    "avro",
    "messages",
    "records",
    "variants",
    "buffers",
    "kernels",
    "text",
)
FINDINGS = ROOT / "native-engine" / "fuzz" / "findings"
LIMITS = ("-max_len=4096", "-timeout=20", "-rss_limit_mb=2048")


def main() -> None:
    parser = argparse.ArgumentParser(prog="dev/fuzz", description=__doc__)
    parser.add_argument("target", nargs="?", choices=TARGETS, help="(default: all, one by one)")
    parser.add_argument("--seconds", type=int, default=600, help="for each (default: %(default)s)")
    options = parser.parse_args()
    prerequisites.require(prerequisites.CARGO, prerequisites.C_COMPILER)
    with claim_target() as cargo:
        program, plugin = cargo.build_fuzzer()
    for target in [options.target] if options.target else TARGETS:
        _fuzz(program, plugin, target, options.seconds)


def _fuzz(program: Path, plugin: Path, target: str, seconds: int) -> None:
    """Keeps the corpus in the cache, so that a later run starts from the inputs found so far."""
    corpus = cache_root() / "fuzz" / target
    corpus.mkdir(parents=True, exist_ok=True)
    environment = os.environ | {
        "FIRESTEEL_FUZZ_TARGET": target,
        "FIRESTEEL_FUZZ_CORPUS": str(corpus),
        "FIRESTEEL_FUZZ_PLUGIN": str(plugin),
    }
    flags = [f"-max_total_time={seconds}", f"-artifact_prefix={FINDINGS}/{target}-", *LIMITS]
    console.run(f"Fuzzing {target}", [program, corpus, *flags], ROOT, environment)
