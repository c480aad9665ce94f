# Dagster's settings. The copy at the top of the repository is for a plain `dagster dev`, and the
# one in assets/ is for `kei run` and `kei ui`. A test keeps the two the same.

telemetry:
  enabled: false
nux:
  enabled: false

# Only one run at a time calls models. The build is in no pool, so it never waits for them.
concurrency:
  pools:
    granularity: run
    default_limit: 1

# Pools need the run queue, which by default is polled only every five seconds.
run_coordinator:
  module: dagster
  class: QueuedRunCoordinator
  config:
    dequeue_interval_seconds: 1

# Assets report through the event log. Capturing their output would cost two processes per run.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager

retention:
  sensor:
    purge_after_days:
      skipped: 1
