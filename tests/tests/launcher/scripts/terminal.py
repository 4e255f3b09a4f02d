"""Runs a command on a new terminal of 33 rows and 99 columns, and types Ctrl-C once it is ready.

Prints the command's wait status, whether the terminal's settings are as they were before, and the
first three words that the command wrote.
"""

import fcntl
import os
import signal
import struct
import sys
import termios

CTRL_C = b"\x03"

signal.alarm(60)
signal.signal(signal.SIGINT, signal.SIG_IGN)
master, slave = os.openpty()
fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 33, 99, 0, 0))
settings_before = termios.tcgetattr(slave)

if os.fork() == 0:
    os.login_tty(slave)
    os.execv(sys.argv[1], sys.argv[1:])

seen = b""
while b"ready" not in seen:
    seen += os.read(master, 999)
os.write(master, CTRL_C)
while b"interrupted" not in seen:
    seen += os.read(master, 999)

_, status = os.wait()
print(status, termios.tcgetattr(slave) == settings_before, seen.decode().split()[:3])
