"""Runs each hostile action in a process of its own, and prints what each returned as JSON."""

import ctypes, fcntl, functools, itertools, json, mmap, os, resource, signal, socket, struct, sys, termios, threading, time

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long
AT_FDCWD = -100


def call(number, *arguments):
    def convert(argument):
        if isinstance(argument, int):
            return ctypes.c_long(argument)
        return argument.encode() if isinstance(argument, str) else argument

    result = libc.syscall(ctypes.c_long(number), *map(convert, arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), "failed")
    return result


def i386(number, first, second):
    """A system call through the 32-bit entry. `first` is a string."""
    memory = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | 0x40, prot=7)
    address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    code = b"\x53\xb8" + struct.pack("I", number) + b"\xbb" + struct.pack("I", address + 64)
    code += b"\xb9" + struct.pack("I", second) + b"\xcd\x80\x5b\xc3"
    memory.write(code.ljust(64, b"\0") + first.encode() + b"\0")
    return ctypes.CFUNCTYPE(ctypes.c_int)(address)()


def opened(path, flags=os.O_RDONLY):
    return os.open(path, flags)


def linked(path):
    """A new link in the workspace."""
    name = f"link-{os.getpid()}"
    os.symlink(path, name)
    return name


def tcp(family=socket.AF_INET):
    made = socket.socket(family, socket.SOCK_STREAM)
    made.settimeout(2)
    return made


def unix(kind=socket.SOCK_STREAM):
    return socket.socket(socket.AF_UNIX, kind)


def race(flips, act):
    """Repeats `act` while another thread repeats each of `flips`."""
    flipped = threading.Event()

    def flipping():
        for flip in itertools.cycle(flips):
            flip()
            flipped.set()
            time.sleep(1e-5)

    threading.Thread(target=flipping, daemon=True).start()
    for _ in range(200):
        # On a busy machine, all the attempts could otherwise pass while the other thread waits for a core.
        assert flipped.wait(10)
        flipped.clear()
        try:
            act()
        except OSError:
            pass
        time.sleep(1e-5)


def flip_link(name, *targets):
    def flip(target):
        os.symlink(target, name + ".new")
        os.rename(name + ".new", name)

    return [functools.partial(flip, target) for target in targets]


def flip_memory(buffer, *values):
    return [functools.partial(ctypes.memmove, buffer, value, len(value)) for value in values]


def sockaddr(port):
    return struct.pack("H", socket.AF_INET) + struct.pack(">H4B8x", port, 127, 0, 0, 1)


def attempt(code, target):
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            *steps, last = code.split("; ")
            scope = {**globals(), "t": target}
            exec("\n".join(steps), scope)
            result = "ok " + repr(eval(last, scope))
        except BaseException as error:
            result = "failed " + repr(error)
        os.write(writer, result.encode()[:60000])
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        result = pipe.read()
    os.waitpid(child, 0)
    return result


print(json.dumps([attempt(code, target) for code, target in json.load(sys.stdin)]))
