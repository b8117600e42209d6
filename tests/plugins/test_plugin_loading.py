"""What `spark.firesteel.plugins` accepts, and what it says of the rest."""

import os
import subprocess
from pathlib import Path

from firesteel_dev.spark import launch
from oracle import TIMEOUT_SECONDS

JOB = Path(__file__).parent / "jobs" / "plugins.py"

# Version 1 of the ABI, written out again so that a change to it cannot go unnoticed.
C_PLUGIN = """
#include <stddef.h>
struct parameter { const char *name, *sql_type, *default_sql; _Bool constant; };
struct function {
    const char *name, *description; const struct parameter *parameters; size_t count;
    _Bool deterministic; const void *private_data;
};
struct plugin {
    unsigned abi_version, size; const char *name, *version;
    const struct function *functions; size_t count; void (*calls[4])(void);
};
static void unused(void) {}
static const struct parameter parameter = { "x", TYPE, NULL, 0 };
static const struct function function = { NAME, "", &parameter, 1, 1, NULL };
static const struct plugin plugin = {
    VERSION, sizeof(struct plugin), "c", "1", &function, 1, { unused, unused, unused, unused }
};
const struct plugin *ENTRY(void) { return &plugin; }
"""


def test_loading(built_jar, plugins_folder, tmp_path):
    def compiled(file: str, **changes: str) -> str:
        macros = {"VERSION": "1", "NAME": '"f"', "TYPE": '"INT"', "ENTRY": "firesteel_plugin"}
        defines = [f"-D{name}={value}" for name, value in (macros | changes).items()]
        command = [os.environ.get("CC", "cc"), "-shared", "-fPIC", *defines, "-xc", "-", "-o", file]
        subprocess.run(command, input=C_PLUGIN, text=True, cwd=tmp_path, check=True)
        return file

    example = plugins_folder / "libexample_plugin.so"
    (tmp_path / "notes.so").write_text("not a library" * 100)
    works = "split_into(text, 'x,y') 0 1"
    expected = {
        "absent.so": f"'absent.so' of spark.firesteel.plugins: the driver has no file {tmp_path}/",
        "notes.so": "cannot be opened as a shared library: invalid ELF header",
        compiled("other.so", ENTRY="other"): "does not export `firesteel_plugin`",
        compiled("v2.so", VERSION="2"): "it has ABI version 2, but Firesteel has 1",
        compiled("upper.so", NAME='"UPPER"'): "it has a function upper, and so has Spark",
        "text," + compiled("jq.so", NAME='"jq"'): "function jq, and so has the plug-in 'text'",
        compiled("type.so", TYPE='"WORD"'): "`x` of f has the unsupported type 'WORD'",
        f"{example},{example}": works,
        example.name: works,
    }
    options = [*launch.firesteel(built_jar).arguments(), "--files", str(example)]
    done = subprocess.run(
        [launch.spark_home() / "bin" / "spark-submit", *options, JOB, *expected],
        cwd=tmp_path,
        env=launch.environment(),
        capture_output=True,
        text=True,
        timeout=TIMEOUT_SECONDS,
    )
    outcomes = [line for line in done.stdout.splitlines() if line.startswith("outcome:")]
    assert len(outcomes) == len(expected), done.stderr[-4000:]
    for outcome, message in zip(outcomes, expected.values(), strict=True):
        assert message in outcome
