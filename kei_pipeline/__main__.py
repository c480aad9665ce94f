"""The `kei` command, also run as `python -m kei_pipeline`."""

import gc
import os
import sys


def main() -> None:
    # Imports and builds create many objects but few cycles. Collecting garbage less often, and
    # not at exit, saves about 15% of the time of a short command.
    gc.set_threshold(200_000)
    if "hook" in sys.argv:
        from kei_pipeline.serve.hook.main import parse_usual_arguments, run_hook

        if options := parse_usual_arguments(sys.argv[1:]):
            run_hook(options)
            os._exit(0)  # its output is flushed, and Python's clean-up would add a tenth
    from kei_pipeline.cli.main import main as kei

    try:
        kei()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
