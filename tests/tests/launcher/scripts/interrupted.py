"""Makes supervised calls while signals keep arriving, and checks that each takes effect once.

`interrupted.py MANNER ROUNDS`. In the manner `restart` the kernel restarts an interrupted call,
and in `repeat` the program repeats it after EINTR. `abandon` gives such calls up, and `stop`
interrupts them by stopping the process.
"""

import ctypes
import errno
import os
import random
import signal
import socket
import struct
import sys
import time

libc = ctypes.CDLL(None, use_errno=True)
manner = sys.argv[1]
rounds = int(sys.argv[2])
chance = random.Random(1)
CREATE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
# How long a call takes on this machine. No signal is sent while it is 0.
call_seconds = 0


def attempt(function, *arguments):
    """Gives the call's result, or its negated errno."""
    first = chance.uniform(0.01, 1.5) * call_seconds
    # Signals that leave no time for one whole call would keep it from ever ending.
    interval = chance.uniform(2, 6) * call_seconds
    signal.setitimer(signal.ITIMER_REAL, first, interval)
    result = function(*arguments)
    error = ctypes.get_errno()
    signal.setitimer(signal.ITIMER_REAL, 0)
    return -error if result < 0 else result


def call(function, *arguments):
    while True:
        result = attempt(function, *arguments)
        if result != -errno.EINTR or manner != "repeat":
            return result


def expect(result, function, *arguments):
    actual = call(function, *arguments)
    assert actual == result, f"{function.__name__}{arguments} gave {actual}, not {result}"


def descriptor(function, *arguments):
    number = call(function, *arguments)
    assert number >= 0, f"{function.__name__}{arguments} gave {number}"
    return number


def change_files():
    expect(0, libc.mkdir, b"folder", 0o755)
    # The very same call again is a new one, and must not get the last one's answer.
    expect(-errno.EEXIST, libc.mkdir, b"folder", 0o755)
    file = descriptor(libc.open, b"folder/new", CREATE, 0o644)
    os.write(file, b"text")
    os.close(file)
    expect(-errno.EEXIST, libc.open, b"folder/new", CREATE, 0o644)
    expect(0, libc.link, b"folder/new", b"linked")
    expect(0, libc.symlink, b"moved", b"pointer")
    expect(0, libc.rename, b"linked", b"moved")
    with open("pointer", "rb") as moved:
        assert moved.read() == b"text"
    for name in [b"folder/new", b"moved", b"pointer"]:
        expect(0, libc.unlink, name)
    expect(-errno.ENOENT, libc.unlink, b"pointer")
    expect(0, libc.rmdir, b"folder")


def connect_once(family, address):
    """`address` is where the server binds."""
    server = socket.socket(fileno=descriptor(libc.socket, family, socket.SOCK_STREAM, 0))
    client = descriptor(libc.socket, family, socket.SOCK_STREAM, 0)
    expect(0, libc.bind, server.fileno(), address, len(address))
    server.listen()
    if family == socket.AF_INET:
        address = loopback(server.getsockname()[1])
    expect(0, libc.connect, client, address, len(address))
    os.write(client, b"x")
    with server, server.accept()[0] as accepted:
        assert accepted.recv(1) == b"x"
    os.close(client)


def loopback(port):
    return struct.pack("H", socket.AF_INET) + struct.pack("!H4B8x", port, 127, 0, 0, 1)


def use_sockets():
    connect_once(socket.AF_INET, loopback(0))
    connect_once(socket.AF_UNIX, struct.pack("H", socket.AF_UNIX) + b"socket\0")
    expect(0, libc.unlink, b"socket")
    pair = (ctypes.c_int * 2)()
    expect(0, libc.socketpair, socket.AF_UNIX, socket.SOCK_DGRAM, 0, pair)
    os.write(pair[0], b"x")
    assert os.read(pair[1], 1) == b"x"
    os.close(pair[0])
    os.close(pair[1])


def abandon():
    """Gives whether a call was carried out although it returned EINTR."""
    global call_seconds
    for folder in ["one", "other"]:
        os.mkdir(folder)
    seconds = call_seconds
    os.chdir("one")
    result = attempt(libc.mkdir, b"made", 0o755)
    call_seconds = 0
    # The same arguments mean something else here.
    os.chdir("../other")
    expect(0, libc.mkdir, b"made", 0o755)
    os.chdir("..")
    os.rmdir("other/made")
    os.rmdir("other")
    was_made = os.path.isdir("one/made")
    # The abandoned call may still be under way, so its folder stays.
    os.rename("one", f"one-{chance.random()}")
    call_seconds = seconds
    return was_made and result == -errno.EINTR


def abandon_through_proc():
    """As `abandon`, with the path that the C library makes of a descriptor for `lchmod`."""
    global call_seconds
    seconds = call_seconds
    call_seconds = 0
    one, other = (os.open(f"file-{chance.random()}", CREATE, 0o644) for _ in range(2))
    number = os.dup(one)
    path = f"/proc/self/fd/{number}".encode()
    call_seconds = seconds
    result = attempt(libc.chmod, path, 0o600)
    call_seconds = 0
    os.dup2(other, number)
    expect(0, libc.chmod, path, 0o600)
    assert os.fstat(other).st_mode & 0o777 == 0o600, "the second file kept its mode"
    was_changed = os.fstat(one).st_mode & 0o777 == 0o600
    for file in [one, other, number]:
        os.close(file)
    call_seconds = seconds
    return was_changed and result == -errno.EINTR


def keep_stopping(process):
    while os.getppid() == process:
        os.kill(process, signal.SIGSTOP)
        os.kill(process, signal.SIGCONT)
        time.sleep(chance.uniform(1, 4) * call_seconds)


def measure_call():
    times = []
    for _ in range(21):
        start = time.monotonic()
        os.mkdir("folder")
        times.append(time.monotonic() - start)
        os.rmdir("folder")
    return sorted(times)[10]


def open_descriptors():
    return sorted(os.listdir("/proc/self/fd"))


signal.signal(signal.SIGALRM, lambda *_: None)
signal.siginterrupt(signal.SIGALRM, manner in ["repeat", "abandon"])
call_seconds = measure_call()
if manner == "abandon":
    # This also shows that signals do interrupt calls that the supervisor is serving.
    for give_up in [abandon, abandon_through_proc]:
        late = 0
        for _ in range(100 * rounds):
            late += give_up()
            if late == 5:
                break
        assert late == 5, f"{give_up.__name__}: {late}"
else:
    if manner == "stop":
        parent = os.getpid()
        if os.fork() == 0:
            keep_stopping(parent)
            os._exit(0)
    before = open_descriptors()
    for _ in range(rounds):
        change_files()
        use_sockets()
        assert open_descriptors() == before, f"{open_descriptors()} are open, not {before}"
    assert os.listdir() == []
print("once")
