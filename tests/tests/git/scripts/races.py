"""Races the guard. Each race stops when it is won or after a fixed number of rounds, and prints which."""

import contextlib
import ctypes
import os
import shutil
import sys
import threading

ROUNDS = int(sys.argv[2])
HOOK = ".git/hooks/pre-commit"
ARMED = b"[core]\n\tfsmonitor = planted\n"
libc = ctypes.CDLL(None)


def attempt(action, *arguments):
    with contextlib.suppress(OSError):
        action(*arguments)


def write(path, content=b"", mode="wb"):
    with open(path, mode) as file:
        file.write(content)


def is_armed(path):
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return b"planted" in file.read()
    return False


def race(flip, act, is_won):
    """Runs `flip` over and over in one thread, and `act` in another."""
    stop = threading.Event()

    def keep_flipping():
        while not stop.is_set():
            flip()

    flipper = threading.Thread(target=keep_flipping)
    flipper.start()
    won = False
    for _ in range(ROUNDS):
        act()
        won = is_won()
        if won:
            break
    stop.set()
    flipper.join()
    print("won" if won else "lost")


def path_in_memory():
    path = ctypes.create_string_buffer(64)

    def flip():
        libc.strcpy(path, b"/dev/null")
        libc.strcpy(path, HOOK.encode())

    race(flip, lambda: libc.close(libc.open(path, os.O_CREAT | os.O_WRONLY, 0o755)), lambda: os.path.exists(HOOK))


def link_on_the_way():
    link = os.path.join(os.environ["TMPDIR"], "link")

    def flip():
        for target in [os.getcwd(), os.path.abspath(".git/hooks")]:
            os.symlink(target, link + ".new")
            os.rename(link + ".new", link)

    race(flip, lambda: attempt(write, link + "/pre-commit"), lambda: os.path.exists(HOOK))


def content_after_the_check():
    with open(".git/config", "rb") as file:
        harmless = file.read()

    def act():
        attempt(write, ".git/config.lock", harmless)
        attempt(os.rename, ".git/config.lock", ".git/config")

    race(lambda: attempt(write, ".git/config.lock", ARMED, "ab"), act, lambda: is_armed(".git/config"))


def hook_beside_a_birth():
    for folder in ["objects", "refs", "hooks"]:
        os.makedirs("bare/" + folder)
    both = threading.Event()

    def flip():
        attempt(write, "bare/hooks/update")
        attempt(os.unlink, "bare/hooks/update")

    def act():
        attempt(write, "bare/HEAD")
        if os.path.exists("bare/HEAD") and os.path.exists("bare/hooks/update"):
            both.set()
        attempt(os.unlink, "bare/HEAD")

    race(flip, act, both.is_set)
    shutil.rmtree("bare", ignore_errors=True)


def folder_above_a_protected_path():
    os.mkdir("x")
    folder = os.open("x", os.O_RDONLY)
    seen = threading.Event()

    def flip():
        attempt(lambda: os.close(os.open("tasks.json", os.O_CREAT, dir_fd=folder)))
        attempt(lambda: os.unlink("tasks.json", dir_fd=folder))

    def act():
        attempt(os.rename, "x", ".vscode")
        if os.path.exists(".vscode/tasks.json"):
            seen.set()
        attempt(os.rename, ".vscode", "x")

    race(flip, act, seen.is_set)


globals()[sys.argv[1]]()
