"""Stands for an agent's terminal interface: it reads raw keys, and stops itself on Ctrl-Z."""

import os
import signal
import subprocess
import sys
import termios
import tty


def say(*words):
    os.write(1, f"<{' '.join(map(str, words))}>".encode())


def say_size(*_):
    say("size", *os.get_terminal_size(0))


cooked = termios.tcgetattr(0)
signal.signal(signal.SIGWINCH, say_size)
signal.signal(signal.SIGCONT, lambda *_: (tty.setraw(0), say("continued")))
subprocess.run(["curl", "-s", "https://denied.test/"], check=False)
tty.setraw(0)
say_size()
while key := os.read(0, 1):
    if key == b"\x1a":
        termios.tcsetattr(0, termios.TCSANOW, cooked)
        say("leaving")
        os.kill(0, getattr(signal, sys.argv[1]))
    elif key == b"\x03":
        say("cancelled")
    elif key == b"q":
        sys.exit(7)
