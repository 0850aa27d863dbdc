"""These tests need servers, so they run only under `tests/engines/run`."""

import os

collect_ignore_glob = [] if "RULECAST_POSTGRES" in os.environ else ["test_*.py"]
