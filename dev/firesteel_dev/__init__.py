"""The logic behind the commands in dev/.

Only `session` and the modules that import it need the virtualenv; the rest runs on a bare Python.
"""

import sys

if sys.version_info < (3, 10):  # noqa: UP036
    sys.exit("error: Python 3.10 or newer is needed; put one first on PATH as python3.")
