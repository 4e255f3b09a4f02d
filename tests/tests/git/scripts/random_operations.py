"""Makes seeded random file operations in the working directory, and prints how each ends and what is left."""

import ctypes
import errno
import os
import random
import stat
import sys

RENAME_NOREPLACE = 1
RENAME_EXCHANGE = 2
AT_FDCWD = -100
# Some of these names mean something in a git directory, but no set of them makes one.
NAMES = ["a", "b", "config", "hooks", "objects"]

libc = ctypes.CDLL(None, use_errno=True)
rng = random.Random(int(sys.argv[1]))
top = os.getcwd()
top_descriptor = os.open(".", os.O_RDONLY)


def relative():
    names = rng.choices(NAMES, k=rng.choice([1, 1, 1, 2, 2, 3]))
    ending = rng.choices(["", "/", "/.", "/../" + rng.choice(NAMES), "/" + "n" * 256], [30, 2, 1, 1, 0.3])[0]
    return "/".join(names) + ending


def path():
    start = rng.choices(["", "./", top + "/", f"/proc/self/fd/{top_descriptor}/", "/dev/fd/../cwd/"], [8, 1, 2, 1, 1])[0]
    return start + relative()


def mode():
    """The owner can always look into a folder: the guard does not move one that it cannot search."""
    return rng.choice([0o777, 0o755, 0o700, 0o777, 0o766, 0o555])


def open_and_write():
    flags = rng.choice([os.O_WRONLY, os.O_RDWR, os.O_RDONLY | os.O_CREAT]) | os.O_NONBLOCK
    for flag, chance in [(os.O_CREAT, 0.7), (os.O_EXCL, 0.2), (os.O_APPEND, 0.2), (os.O_NOFOLLOW, 0.2), (os.O_DIRECTORY, 0.03)]:
        flags |= flag if rng.random() < chance else 0
    if flags & os.O_ACCMODE and rng.random() < 0.3:
        flags |= os.O_TRUNC
    text = b"x" * rng.randrange(9)
    descriptor = os.open(path(), flags, mode())
    try:
        return os.write(descriptor, text), os.get_inheritable(descriptor), os.get_blocking(descriptor)
    finally:
        os.close(descriptor)


def name_an_unnamed_file():
    name = path()
    descriptor = os.open(rng.choice([".", relative()]), os.O_TMPFILE | os.O_RDWR, mode())
    try:
        os.link(f"/proc/self/fd/{descriptor}", name, src_dir_fd=top_descriptor, follow_symlinks=True)
    finally:
        os.close(descriptor)


def rename():
    flags = rng.choice([0, 0, 0, RENAME_NOREPLACE, RENAME_EXCHANGE])
    if libc.renameat2(AT_FDCWD, path().encode(), top_descriptor, relative().encode(), flags):
        raise OSError(ctypes.get_errno(), "")


OPERATIONS = {
    "open": (5, open_and_write),
    "mkdir": (5, lambda: os.mkdir(path(), mode())),
    "mkdirat": (1, lambda: os.mkdir(relative(), mode(), dir_fd=top_descriptor)),
    "mkfifo": (0.5, lambda: os.mkfifo(path(), mode())),
    "symlink": (1.5, lambda: os.symlink(relative(), path())),
    "link": (1, lambda: os.link(path(), path(), src_dir_fd=top_descriptor, follow_symlinks=rng.random() < 0.5)),
    "tmpfile": (0.5, name_an_unnamed_file),
    "unlink": (5, lambda: os.unlink(path())),
    "rmdir": (2, lambda: os.rmdir(path())),
    "rename": (4, rename),
    "chmod": (1, lambda: os.chmod(path(), mode())),
    "truncate": (1, lambda: os.truncate(path(), rng.randrange(5))),
    "utime": (0.5, lambda: os.utime(path(), (1, 1))),
    "umask": (0.5, lambda: os.umask(rng.choice([0, 0o022, 0o077]))),
}

os.umask(0o022)
for step in range(int(sys.argv[2])):
    name = rng.choices(list(OPERATIONS), [weight for weight, _ in OPERATIONS.values()])[0]
    try:
        result = OPERATIONS[name][1]()
    except OSError as error:
        result = errno.errorcode[error.errno]
    print(step, name, result)

for folder, folders, files in os.walk("."):
    folders.sort()
    for name in sorted(folders + files):
        status = os.lstat(os.path.join(folder, name))
        size = None if stat.S_ISDIR(status.st_mode) else (status.st_size, status.st_nlink)
        print(folder, name, stat.filemode(status.st_mode), size)
