"""One end of plain connections: `ask ADDRESS CONNECTIONS BYTES` or `serve ADDRESS CONNECTIONS`.

A client sends the number of bytes that it wants, reads them, and prints the seconds that all connections took.
"""

import socket
import sys
import time

BLOCK = memoryview(bytearray(1 << 18))


def parse(address):
    if address.startswith("/"):
        return socket.AF_UNIX, address
    host, port = address.split(":")
    return socket.AF_INET, (host, int(port))


def ask(address, connections, size):
    family, address = parse(address)
    started = time.perf_counter()
    for _ in range(connections):
        with socket.socket(family) as server:
            server.connect(address)
            server.sendall(size.to_bytes(8, "little"))
            received = 0
            while count := server.recv_into(BLOCK):
                received += count
            assert received == size
    print(time.perf_counter() - started)


def serve(address, connections):
    with socket.create_server(parse(address)[1]) as listener:
        print(flush=True)
        for _ in range(connections):
            with listener.accept()[0] as client:
                left = int.from_bytes(client.recv(8, socket.MSG_WAITALL), "little")
                while left:
                    left -= client.send(BLOCK[:left])


role, address, *numbers = sys.argv[1:]
{"ask": ask, "serve": serve}[role](address, *map(int, numbers))
