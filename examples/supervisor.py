#!/usr/bin/env python3
"""A least runner: `supervisor.py PACK CREDENTIAL PROMPT [LAUNCHER OPTION...]`.

It binds the variable CREDENTIAL, runs one prompt in the working directory, and prints the agent's words. The launcher's
events go to stderr. It denies every request for permission.
"""

import json
import os
import subprocess
import sys
import threading
from typing import Any


def show_events(descriptor: int) -> None:
    with os.fdopen(descriptor) as events:
        for line in events:
            print("event:", line, end="", file=sys.stderr)


def send(launcher: "subprocess.Popen[str]", **message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), file=launcher.stdin, flush=True)


def call(launcher: "subprocess.Popen[str]", method: str, **params: Any) -> Any:
    send(launcher, id=method, method=method, params=params)
    for message in map(json.loads, launcher.stdout or []):
        if message.get("method") == "session/update":
            update = message["params"]["update"]
            if update["sessionUpdate"] == "agent_message_chunk":
                print(update["content"].get("text", ""), end="")
        elif message.get("method") == "session/request_permission":
            send(launcher, id=message["id"], result={"outcome": {"outcome": "cancelled"}})
        elif "method" in message and "id" in message:
            send(launcher, id=message["id"], error={"code": -32601, "message": "Method not found"})
        elif "error" in message:
            sys.exit(f"{method}: {json.dumps(message['error'])}")
        elif "result" in message:
            return message["result"]
    sys.exit(f"{method}: no answer")


def main(pack: str, credential: str, prompt: str, *options: str) -> int:
    # Only this process holds the owner pipe's other end, so the agent cannot outlive it.
    (secrets, to_secrets), (from_events, events), (owned, _owner) = os.pipe(), os.pipe(), os.pipe()
    with os.fdopen(to_secrets, "w") as pipe:
        json.dump({credential: os.environ.pop(credential)}, pipe)
    command = ["launcher", "run", pack, f"--credentials-fd={secrets}", f"--events-fd={events}", f"--owner-fd={owned}"]
    theirs = (secrets, events, owned)
    with subprocess.Popen([*command, *options], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, pass_fds=theirs) as launcher:
        for descriptor in theirs:
            os.close(descriptor)
        threading.Thread(target=show_events, args=(from_events,)).start()
        call(launcher, "initialize", protocolVersion=1, clientCapabilities={})
        session = call(launcher, "session/new", cwd=os.getcwd(), mcpServers=[])["sessionId"]
        call(launcher, "session/prompt", sessionId=session, prompt=[{"type": "text", "text": prompt}])
    # Leaving the block closed the launcher's input, which ended the agent.
    return launcher.returncode


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    if sys.argv[2] not in os.environ:
        sys.exit("CREDENTIAL must be the name of a variable that is set")
    sys.exit(main(*sys.argv[1:]))
