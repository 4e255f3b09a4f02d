"""Starts Pi's interface on a new terminal, types a prompt, waits for the answer and leaves.

The arguments are the name of the model, which Pi shows beneath its prompt, and the command.
If CHOOSE_MODEL names a model of OpenRouter, that one is chosen first.
If PAUSE is set, the script prints a line once Pi is ready, and goes on when its input ends.
"""

import fcntl
import os
import select
import signal
import struct
import sys
import termios
import time

CTRL_D = b"\x04"
TIMEOUT_SECONDS = 90

model, *command = sys.argv[1:]
master, slave = os.openpty()
fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 40, 160, 0, 0))
launcher = os.fork()
if launcher == 0:
    os.close(master)
    os.login_tty(slave)
    os.execv(command[0], command)
os.close(slave)


def press_until(keys: bytes, text: str) -> None:
    """Presses the keys whenever the screen is still, since Pi puts off a prompt while it loads."""
    seen = b""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while text.encode() not in seen:
        if time.monotonic() > deadline:
            sys.exit(f"no {text} in {seen!r}")
        if select.select([master], [], [], 0.3)[0]:
            seen += os.read(master, 4096)
        else:
            os.write(master, keys)


press_until(b"", model)
if os.environ.get("PAUSE"):
    print(flush=True)
    sys.stdin.read()
if choice := os.environ.get("CHOOSE_MODEL"):
    os.write(master, f"/model openrouter/{choice}".encode())
    press_until(b"\r", f"Model: {choice}")
os.write(master, b"Go.")
press_until(b"\r", "Done.")
signal.alarm(TIMEOUT_SECONDS)
os.write(master, CTRL_D)
_, status = os.waitpid(launcher, 0)
sys.exit(os.waitstatus_to_exitcode(status))
