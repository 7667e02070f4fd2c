"""Running the programs that the package carries."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NoReturn

from ._errors import Error, UsageError

WRONG_USAGE = 2


def find(name: str) -> Path:
    program = Path(__file__).parent / "bin" / name
    if not program.exists():
        raise Error(f"this package was built to run models only, so it has no {name}")
    return program


def environment() -> dict[str, str]:
    """Adds where this Python has NVIDIA's wheels to PYTHONPATH, on which `tune` looks for NVRTC."""
    folders = [folder for folder in sys.path if any(Path(folder).glob("nvidia/cu*"))]
    inherited = os.environ.get("PYTHONPATH", "")
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, [*folders, inherited]))}


def ask_tune(arguments: list[str], quiet: bool) -> dict[str, Any]:
    """Returns the command's JSON result. Unless `quiet`, its messages go to `sys.stderr`."""
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            [find("tune"), *arguments],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            errors="replace",
            env=environment(),
        ) as process,
    ):
        try:
            for line in process.stderr or ():
                if not quiet and not line.startswith("error: "):
                    print(line, end="", file=sys.stderr, flush=True)
        except BaseException:
            # It ends within about a second, with everything measured recorded.
            process.send_signal(signal.SIGINT)
            process.communicate()
            raise
        status = process.wait()
        output.seek(0)
        result: dict[str, Any] = json.loads(output.read() or "{}")
    if status == 0:
        return result
    message = result.get("error", f"tune ended with status {status}")
    raise (UsageError if status == WRONG_USAGE else Error)(message)


def become(name: str) -> NoReturn:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        os.execve(find(name), [name, *sys.argv[1:]], environment())
    except Error as error:
        sys.exit(f"error: {error}")


def tune_command() -> NoReturn:
    become("tune")


def runner_command() -> NoReturn:
    become("tune-runner")
