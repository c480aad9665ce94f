"""The Dagster asset graph. Each asset calls the same function as the matching `kei` command."""

import warnings

# Dagster calls these features beta. The tests cover them, so users need no warning.
warnings.filterwarnings(
    "ignore", r".*`(backfill_policy|multi_observable\w*|\w*[cC]ode_?[rR]eference\w*)`.* beta"
)
