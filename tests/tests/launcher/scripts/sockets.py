"""What programs do with sockets and shared memory. The arguments are a function and its own."""

import ctypes
import errno
import os
import resource
import signal
import socket
import struct
import subprocess
import sys
import threading
import time

signal.alarm(100)
libc = ctypes.CDLL(None, use_errno=True)


def outcome(call, *arguments):
    try:
        call(*arguments)
        return "ok"
    except OSError as error:
        return errno.errorcode[error.errno]


def pause(*words):
    print(*words, flush=True)
    sys.stdin.readline()


def crowd():
    """300 threads that connect to the proxy at once, with blocking sockets."""
    proxy = ("127.0.0.1", int(os.environ["HTTPS_PROXY"].rsplit(":")[-1]))
    start = threading.Barrier(300)
    statuses = []

    def request():
        with socket.socket() as connection:
            start.wait()
            connection.connect(proxy)
            connection.sendall(b"GET http://denied.test/ HTTP/1.1\r\n\r\n")
            statuses.append(connection.recv(12)[9:])

    threads = [threading.Thread(target=request) for _ in range(300)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print(statuses.count(b"403"))


def stalled_server():
    server = socket.create_server(("127.0.0.1", 7000), backlog=0)
    pause(server.getsockname()[1])


def restart():
    """A server is killed while clients wait on it, and others have given up."""
    command = [*sys.orig_argv[:3], "stalled_server"]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    address = ("127.0.0.1", int(server.stdout.readline()))
    clients = [socket.socket() for _ in range(300)]
    for client in clients:
        client.setblocking(False)
        assert client.connect_ex(address) == errno.EINPROGRESS
    for client in clients[150:]:
        client.close()
    limited = socket.socket()
    limited.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 0, 20_000))
    print(outcome(limited.connect, address))
    waiter = threading.Thread(target=lambda: print(outcome(socket.socket().connect, address)))
    waiter.start()
    time.sleep(0.05)
    server.kill()
    server.wait()
    waiter.join()
    with socket.create_server(address):
        print(outcome(socket.create_connection, address))


def signal_a_waiting_connect(family):
    """A handler's exception ends the wait. A handler that only returns lets the connection be made."""
    server = socket.socket(getattr(socket, family))
    server.bind(("127.0.0.1", 0) if family == "AF_INET" else b"\0stalled%d" % os.getpid())
    server.listen(0)
    first, second, third = (socket.socket(server.family) for _ in range(3))
    first.connect(server.getsockname())

    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        second.connect(server.getsockname())
    except KeyboardInterrupt:
        print("interrupted")
    second.close()

    # Python runs a handler only once the call has returned, so a child makes the room.
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.siginterrupt(signal.SIGALRM, False)
    if os.fork() == 0:
        time.sleep(0.6)
        server.accept()
        os._exit(0)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    third.connect(server.getsockname())
    third.sendall(b"connected")
    print(server.accept()[0].recv(9).decode())


def bind_through_proc():
    folder = os.open(".", os.O_PATH)
    for path in [f"/proc/self/fd/{folder}/one", "two", os.getcwd() + "/three"]:
        server = socket.socket(socket.AF_UNIX)
        server.bind(path)
        server.listen()
        socket.socket(socket.AF_UNIX).connect(os.path.basename(path))
    print(server.getsockname() == path)


def chmod_through_proc():
    """Changes a file's mode by each spelling of its descriptor, and by a link to that."""
    file = os.open("file", os.O_CREAT | os.O_WRONLY, 0o600)
    for index, folder in enumerate(["/proc/self/fd", "/proc/thread-self/fd", "/dev/fd", "/proc/./self/../self/fd"]):
        os.symlink(f"{folder}/{file}", f"link{index}")
        for path, mode in [(f"{folder}/{file}", 0o640), (f"link{index}", 0o604)]:
            os.chmod(path, mode)
            assert os.fstat(file).st_mode & 0o777 == mode, path
    print("changed")


def stopped_servers(*folders):
    for folder in folders:
        path = os.path.expandvars(folder) + "/stopped"
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(path)
        print(outcome(socket.socket(socket.AF_UNIX).connect, path))


def fill_the_process_table():
    """Uses the supervisor and the proxy for the first time while no thread can start, and again afterwards."""
    proxy = ("127.0.0.1", int(os.environ["HTTPS_PROXY"].rsplit(":")[-1]))

    def request():
        with socket.create_connection(proxy) as connection:
            connection.sendall(b"GET http://denied.test/ HTTP/1.1\r\n\r\n")
            return connection.recv(12)[9:].decode()

    # The first round finds the supervisor's thread missing, and the second the proxy's.
    for _ in range(2):
        children = []
        try:
            for _ in range(resource.getrlimit(resource.RLIMIT_NPROC)[0]):
                children.append(subprocess.Popen(["sleep", "60"]))
        except BlockingIOError:
            outcome(request)
        else:
            sys.exit("the table did not fill")
        for child in children:
            child.kill()
            child.wait()
        socket.socket().close()
    print(request())


def udp():
    print(socket.if_nametoindex("lo"), ("lo" in dict(socket.if_nameindex()).values()))
    for family, host in [(socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::")]:
        with socket.socket(family, socket.SOCK_DGRAM) as first:
            first.setblocking(False)
            first.bind((host, 0))
            address = first.getsockname()
            assert not os.get_blocking(first.fileno()) and not first.get_inheritable()
            print(address[0], outcome(socket.socket(family, socket.SOCK_DGRAM).bind, address))
        print(outcome(socket.socket(family, socket.SOCK_DGRAM).bind, address))


def udp_echo():
    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind(("127.0.0.1", 0))
    client = socket.socket(type=socket.SOCK_DGRAM)
    client.connect(server.getsockname())
    client.send(b"ping")
    server.sendto(*server.recvfrom(9))
    print(client.recv(9).decode())


def shared_memory():
    key, create, exclusive, remove, stat = 0x5EED, 0o1000, 0o2000, 0, 2
    libc.shmat.restype = ctypes.c_void_p

    def error(result):
        return errno.errorcode[ctypes.get_errno()] if result == -1 else "ok"

    def attachments(segment):
        status = ctypes.create_string_buffer(112)
        assert libc.shmctl(segment, stat, status) == 0
        assert struct.unpack_from("i", status) == (key,)
        return struct.unpack_from("Q", status, 88)[0]

    print(error(libc.shmget(key, 99, 0)))
    segment = libc.shmget(key, 99, create | 0o600)
    print(error(libc.shmget(key, 99, create | exclusive)), error(libc.shmget(key, 9999, 0)))
    if os.fork() == 0:
        ctypes.memmove(libc.shmat(libc.shmget(key, 0, 0), None, 0), b"kept", 4)
        os._exit(0)
    os.wait()
    print(attachments(segment), ctypes.string_at(libc.shmat(segment, None, 0)), attachments(segment))
    print(error(libc.shmctl(segment, remove, None)), error(libc.shmget(key, 0, 0)))
    # This one is left behind.
    pause(error(libc.shmget(key, 123457, create | 0o600)))


def greet(*places):
    """Prints what each of these ports or sockets says."""
    for place in places:
        try:
            if place.startswith("/"):
                connection = socket.socket(socket.AF_UNIX)
                connection.connect(place)
            else:
                connection = socket.create_connection(place.rsplit(":", 1))
            print(connection.recv(99).decode())
        except OSError:
            print("refused")


def replace_socket(granted, other):
    """Greets a granted socket of the workspace, and again once another has taken its name."""
    greet(granted)
    os.unlink(granted)
    os.symlink(other, granted)
    greet(granted)
    os.unlink(granted)
    os.rename(other, granted)
    greet(granted)
    os.rename(granted, other)
    os.symlink(other, granted)


def serve(host, port):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    server = socket.create_server((host, int(port)), family=family)
    print("listening", flush=True)
    connection, _ = server.accept()
    connection.sendall(connection.makefile("rb").read().upper())
    connection.close()
    sys.stdin.read()


globals()[sys.argv[1]](*sys.argv[2:])
