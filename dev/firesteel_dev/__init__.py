"""The logic behind the commands in dev/.

A command starts on a bare Python. It may import PySpark or DuckDB, as `spark.session` does, only
after `virtualenv.enter()`.
"""

import sys

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit("error: Python 3.10 or newer is needed; put one first on PATH as python3.")
