"""The ``symconv`` command. Nothing heavy is imported before the arguments are parsed, so ``--help`` is quick."""

import atexit
import gc
import importlib
import json
import signal
import sys
from collections.abc import Sequence

from symconv.cli.commands import ERROR
from symconv.cli.failures import explained
from symconv.cli.parser import parse
from symconv.cli.streams import stdout_to_stderr, write_result

INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with the arguments ``argv``, and return its exit status."""
    if argv is None:  # the process is ours, so a request to stop may unwind, and remove drafts and scratch files
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    options = parse(sys.argv[1:] if argv is None else argv)
    try:
        if argv is None:
            _load_library()
        with stdout_to_stderr():
            answer, status = options.command(options)
            text = json.dumps(answer.to_dict()) if options.json else str(answer)
        write_result(text)
    except KeyboardInterrupt:
        return INTERRUPTED
    except BaseException as error:  # also a sys.exit() in the user's code, whose status would read as a verdict
        print(f"symconv: error: {explained(error)}", file=sys.stderr)
        return ERROR
    return status


def _load_library() -> None:
    """What SymPy makes on import lives as long as the process, so looking for garbage in it wastes a third of a run."""
    gc.disable()
    importlib.import_module("symconv.frontends.recognition")
    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)  # nor is there any point in looking for it at the end
