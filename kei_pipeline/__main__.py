"""The `kei` command, also run as `python -m kei_pipeline`."""

import gc
import sys


def main() -> None:
    # Imports and builds create many objects but few cycles. Collecting garbage less often, and
    # not at exit, saves about 15% of the time of a short command.
    gc.set_threshold(200_000)
    try:
        if "hook" not in sys.argv or not _run_hook_without_click():
            from kei_pipeline.cli.main import main as kei

            kei()
    finally:
        gc.freeze()


def _run_hook_without_click() -> bool:
    from kei_pipeline.serve.hook.main import parse_usual_arguments, run_hook

    if options := parse_usual_arguments(sys.argv[1:]):
        run_hook(options)
    return options is not None


if __name__ == "__main__":
    main()
