"""Stands for GitHub: `git http-backend` and a little of the API, over TLS, for one token.

Arguments: the address, a PEM file with the key and certificate, the folder of repositories, and the token.
"""

import base64
import http.server
import json
import os
import ssl
import subprocess
import sys

address, identity, repositories, token = sys.argv[1:]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, status, headers, body):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def read_body(self):
        if "Transfer-Encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while True:
            length = int(self.rfile.readline(), 16)
            body += self.rfile.read(length)
            self.rfile.readline()
            if length == 0:
                return body

    def serve_api(self, body):
        if self.headers["Authorization"] != f"token {token}":
            return self.answer(401, [], b"")
        echo = {"method": self.command, "path": self.path, "sent": json.loads(body or "{}")}
        self.answer(200, [("Content-Type", "application/json")], json.dumps(echo).encode())

    def serve_git(self, body):
        login = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        if self.headers["Authorization"] != f"Basic {login}":
            return self.answer(401, [("WWW-Authenticate", 'Basic realm="GitHub"')], b"")
        path, _, query = self.path.partition("?")
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": repositories,
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "owner",
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
            "HTTP_GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
        }
        output = subprocess.check_output(["git", "http-backend"], input=body, env=environment)
        head, _, content = output.partition(b"\r\n\r\n")
        self.answer(200, [line.split(": ", 1) for line in head.decode().splitlines()], content)

    def do_GET(self):
        body = self.read_body()
        if self.headers["Host"] == "api.github.com":
            self.serve_api(body)
        else:
            self.serve_git(body)

    do_POST = do_GET


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(identity)
server = http.server.ThreadingHTTPServer((address, 443), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
print("ready", flush=True)
server.serve_forever()
