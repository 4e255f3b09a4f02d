"""Runs a command while a FUSE file system that holds `project/file` is mounted.

`shared_folder.py MANNER FOLDER COMMAND...`. The manner is one of:

- `sound`: an ordinary file system.
- `forgetful`: each look-up gives a new inode, as 9p does without a cache. Landlock ties a rule
  to an inode, so the kernel itself then refuses what the rule grants.
- `stacked`: folders open and `access` agrees, but a confined process cannot open a file. This
  is how a file system fails that opens its files on another one, outside the granted path.
"""

import ctypes
import errno
import itertools
import os
import stat
import struct
import subprocess
import sys
import threading

LOOKUP, FORGET, GETATTR, OPEN, READ, STATFS, RELEASE = 1, 2, 3, 14, 15, 17, 18
INIT, OPENDIR, READDIR, RELEASEDIR, ACCESS, INTERRUPT, BATCH_FORGET = 26, 27, 28, 29, 34, 36, 42
REQUEST_HEADER = struct.Struct("IIQQIIII")
MNT_DETACH = 2
CONTENT = b"content\n"
# The only entry of each folder.
CHILD = {"root": "project", "project": "file"}
INODES = {"root": 1, "project": 2, "file": 3}

manner, folder, *command = sys.argv[1:]
names = {inode: name for name, inode in INODES.items()}
new_nodes = itertools.count(10)


def mode_of(name):
    return stat.S_IFDIR | 0o777 if name in CHILD else stat.S_IFREG | 0o666


def attributes(name):
    sizes_and_times = struct.pack("6Q3I", INODES[name], len(CONTENT), *[0] * 7)
    return sizes_and_times + struct.pack("7I", mode_of(name), 1, 0, 0, 0, 4096, 0)


def is_confined(thread):
    with open(f"/proc/{thread}/status") as status:
        return "NoNewPrivs:\t1" in status.read()


def answer(operation, name, thread, body):
    """Gives the reply's bytes, or an errno."""
    if operation == INIT:
        return struct.pack("4I2HI", 7, 22, 0, 0, 0, 0, 4096)
    if operation == LOOKUP:
        child = body.rstrip(b"\0").decode()
        if child != CHILD.get(name):
            return errno.ENOENT
        node = next(new_nodes) if manner == "forgetful" else INODES[child]
        names[node] = child
        return struct.pack("4Q2I", node, *[0] * 5) + attributes(child)
    if operation == GETATTR:
        return bytes(16) + attributes(name)
    if operation == OPEN and manner == "stacked" and is_confined(thread):
        return errno.EACCES
    if operation in [OPEN, OPENDIR]:
        return bytes(16)
    if operation in [READ, READDIR]:
        offset = struct.unpack_from("QQ", body)[1]
        if operation == READ:
            return CONTENT[offset:]
        child = CHILD[name]
        kind = mode_of(child) >> 12
        entry = struct.pack("QQII8s", INODES[child], 1, len(child), kind, child.encode())
        return b"" if offset else entry
    if operation == STATFS:
        return bytes(80)
    if operation in [ACCESS, RELEASE, RELEASEDIR]:
        return b""
    return errno.ENOSYS


def serve(device):
    while True:
        try:
            request = os.read(device, 1 << 17)
        except OSError:
            return
        _, operation, unique, node, _, _, thread, _ = REQUEST_HEADER.unpack_from(request)
        if operation in [FORGET, BATCH_FORGET, INTERRUPT]:
            continue
        reply = answer(operation, names.get(node), thread, request[REQUEST_HEADER.size :])
        error = -reply if isinstance(reply, int) else 0
        body = b"" if error else reply
        os.write(device, struct.pack("IiQ", 16 + len(body), error, unique) + body)


libc = ctypes.CDLL(None, use_errno=True)
device = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={device},rootmode=40000,user_id=0,group_id=0,allow_other"
mounted = libc.mount(b"shared", folder.encode(), b"fuse", 0, options.encode())
assert mounted == 0, os.strerror(ctypes.get_errno())
threading.Thread(target=serve, args=[device], daemon=True).start()
try:
    sys.exit(subprocess.run(command, timeout=60).returncode)
finally:
    libc.umount2(folder.encode(), MNT_DETACH)
