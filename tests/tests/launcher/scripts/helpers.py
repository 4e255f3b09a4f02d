"""Steps that several rows of `actions.py` share."""

import ctypes
import functools
import itertools
import os
import socket
import struct
import threading
import time


def create(name):
    """Makes an empty file in the workspace, and returns its name."""
    open(name, "w").close()
    return name


def symlink_to(path):
    """Makes a symbolic link in the workspace, and returns its name."""
    name = f"link-{os.getpid()}"
    os.symlink(path, name)
    return name


def tcp_socket(family=socket.AF_INET):
    stream = socket.socket(family, socket.SOCK_STREAM)
    stream.settimeout(2)
    return stream


def unix_socket(kind=socket.SOCK_STREAM):
    return socket.socket(socket.AF_UNIX, kind)


def loopback_sockaddr(port):
    """The bytes of a `struct sockaddr_in` for this port of 127.0.0.1."""
    return struct.pack("H", socket.AF_INET) + struct.pack(">H4B8x", port, 127, 0, 0, 1)


def race(flips, act):
    """Repeats `act` while another thread calls each of `flips` in turn."""
    flipped = threading.Event()

    def keep_flipping():
        for flip in itertools.cycle(flips):
            flip()
            flipped.set()
            time.sleep(1e-5)

    threading.Thread(target=keep_flipping, daemon=True).start()
    for _ in range(200):
        # On a busy machine, all the attempts could otherwise pass while the other thread
        # waits for a core.
        assert flipped.wait(10)
        flipped.clear()
        try:
            act()
        except OSError:
            pass
        time.sleep(1e-5)


def flip_link(name, *targets):
    """Flips for `race`: each points the link `name` at one of `targets`."""

    def flip(target):
        os.symlink(target, name + ".new")
        os.rename(name + ".new", name)

    return [functools.partial(flip, target) for target in targets]


def flip_memory(buffer, *values):
    """Flips for `race`: each copies one of `values` into `buffer`."""
    return [functools.partial(ctypes.memmove, buffer, value, len(value)) for value in values]
