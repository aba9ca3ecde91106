"""All workloads, by name."""

import long_loops
import wide
import workloads

SUITES = {"basic": workloads.ALL, "wide": wide.ALL, "long loops": long_loops.ALL}
WORKLOADS = {each.__name__: each for suite in SUITES.values() for each in suite}
