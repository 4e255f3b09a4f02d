"""Types a command into an interactive shell on a new terminal, and works the interface that it starts."""

import fcntl
import os
import select
import signal
import struct
import subprocess
import sys
import termios
import time

master, slave = os.openpty()
seen = b""


def resize(columns, rows):
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))


def expect(text):
    global seen
    while text not in seen:
        if not select.select([master], [], [], 30)[0]:
            sys.exit(f"no {text} in {seen}")
        seen += os.read(master, 4096)
    seen = seen.split(text, 1)[1]


def press(keys, answer):
    os.write(master, keys)
    expect(answer)


def await_stop(job):
    """The shell sees only a wrapper stop. Until the launcher has stopped too, it takes what is typed."""
    while True:
        listing = subprocess.check_output(["ps", "-A", "-o", "pgid=", "-o", "stat="], text=True)
        rows = [line.split() for line in listing.splitlines()]
        if {state[0] for group, state in rows if int(group) == job} == {"T"}:
            return
        time.sleep(0.01)


signal.alarm(120)
resize(99, 33)
settings = termios.tcgetattr(slave)
if os.fork() == 0:
    os.login_tty(slave)
    os.environ["PS1"] = "shell> "
    os.execvp("bash", ["bash", "--norc", "--noediting", "-i"])

expect(b"shell> ")
press(sys.argv[1].encode() + b"\n", b"<size 99 33>")
resize(80, 24)
expect(b"<size 80 24>")
press(b"\x03", b"<cancelled>")
job = os.tcgetpgrp(master)
for columns in (70, 60):
    press(b"\x1a", b"<leaving>")
    expect(b"Stopped")
    expect(b"shell> ")
    await_stop(job)
    assert termios.tcgetattr(slave) == settings
    resize(columns, 20)
    press(b"fg\n", b"<continued>")
    press(b"\x03", b"<cancelled>")
press(b"q", b"denied.test")
expect(b"shell> ")
press(b"echo status $?\n", b"status 7")
assert termios.tcgetattr(slave) == settings
