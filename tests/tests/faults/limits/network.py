"""Goes past one limit of the proxy or of the supervisor, and prints what comes of it."""

import os
import resource
import socket
import ssl
import sys
import threading
import time
from collections.abc import Iterator

socket.setdefaulttimeout(60)
PROXY = ("127.0.0.1", int(os.environ["HTTPS_PROXY"].rsplit(":")[-1]))


def status(request: bytes, connection: socket.socket | None = None) -> str:
    connection = connection or socket.create_connection(PROXY)
    try:
        connection.sendall(request)
        return connection.recv(4096)[9:12].decode() or "closed"
    except ConnectionError:
        return "closed"


def get(headers: bytes = b"", path: bytes = b"/") -> str:
    return status(b"GET http://a.test" + path + b" HTTP/1.1\r\n" + headers + b"\r\n")


def tunnel(host: str) -> socket.socket:
    connection = socket.create_connection(PROXY)
    assert status(f"CONNECT {host}:443 HTTP/1.1\r\n\r\n".encode(), connection) == "200"
    return connection


def frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + payload


def http2(host: str, blocks: list[bytes]) -> ssl.SSLSocket:
    """Sends `GET /` with each block of further headers."""
    context = ssl.create_default_context()
    context.set_alpn_protocols(["h2"])
    connection = context.wrap_socket(tunnel(host), server_hostname=host)
    requests = [frame(1, 5, 2 * index + 1, b"\x82\x87\x84" + block) for index, block in enumerate(blocks)]
    connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0, b"") + b"".join(requests))
    return connection


def answers(connection: ssl.SSLSocket) -> Iterator[bytes]:
    """The header blocks that come, still compressed."""
    reader = connection.makefile("rb")
    while head := reader.read(9):
        payload = reader.read(int.from_bytes(head[:3], "big"))
        if head[3] == 1:
            yield payload


def headers() -> None:
    print(get(b"a: " + b"a" * 60_000 + b"\r\n"), get(b"a: " + b"a" * 66_000 + b"\r\n"))
    print(get(b"a: a\r\n" * 100), get(b"a: a\r\n" * 101))
    print(get(path=b"/large"))
    # A field of 1 KiB enters the table, and each further byte names it again.
    field = b"\x40\x01a\x7f\xe0\x06" + b"a" * 991
    known = {b"\x88": "200", b"\x48\x83\x69\x90\xff": "431"}
    for repeats in [62, 64]:
        block = next(answers(http2("a.test", [field + b"\xbe" * repeats])))
        print(next((text for start, text in known.items() if block.startswith(start)), block))


def requests() -> None:
    held: list[socket.socket] = [http2("silent.test", [b""] * 128) for _ in range(3)]

    def one_more() -> str:
        held.append(socket.create_connection(PROXY, timeout=1))
        try:
            return status(b"GET https://silent.test/ HTTP/1.1\r\n\r\n", held[-1])
        except TimeoutError:
            return "waits"

    while (answer := one_more()) == "waits":
        pass
    print(answer, get())
    for connection in held:
        connection.close()
    while (answer := one_more()) != "waits":
        time.sleep(0.05)
    print(answer)


def connections() -> None:
    held = [tunnel("a.test") for _ in range(384)]
    print(len(held), status(b"CONNECT a.test:443 HTTP/1.1\r\n\r\n"))


def silent() -> None:
    held = [socket.create_connection(PROXY) for _ in range(384)]
    print(get(), status(b"CONNECT a.test:443 HTTP/1.1\r\n\r\n", held[-1]))


def handshake() -> None:
    connection = tunnel("203.0.113.10")
    # Records that each carry one more byte of a ClientHello of 65,000.
    records = [b"\x16\x03\x01\x00\x01" + bytes([byte]) for byte in b"\x01\x00\xfd\xe8" + bytes(20_000)]
    print(status(b"".join(records), connection))


def notices() -> None:
    for number in range(2000):
        status(b"GET http://h%d.test/ HTTP/1.1\r\n\r\n" % number)
    open("denied", "w").close()
    sys.stdin.read()


def sockets() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (4200, 4200))
    held = []
    try:
        while True:
            held.append(socket.socket())
    except OSError as error:
        print(len(held), error.strerror)


def backlog() -> None:
    socket.setdefaulttimeout(None)
    threading.stack_size(128 << 10)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind("socket")
    listener.listen(0)
    clients = [socket.socket(socket.AF_UNIX) for _ in range(400)]
    threads = [threading.Thread(target=client.connect, args=["socket"]) for client in clients]
    for thread in threads:
        thread.start()
    # Only a supervisor that still answers can make this socket.
    socket.socket().close()
    accepted = [listener.accept() for _ in clients]
    for thread in threads:
        thread.join()
    print(len(accepted))


globals()[sys.argv[1]]()
