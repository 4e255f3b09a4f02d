"""Lists or runs the rows of `actions.py`. Both commands print JSON.

`act.py list` prints each row's name and kind of target, and whether it needs root.
`act.py run` reads an array of `{"name", "target"}`, and prints an array of the results.
"""

import json
import os
import sys

from actions import ACTIONS


def attempt(function, target):
    """Returns "ok" and the function's value, or "failed" and its exception.

    The function runs in a process of its own, so that it cannot affect the next one.
    """
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        try:
            result = "ok " + repr(function(target))
        except BaseException as error:
            result = "failed " + repr(error)
        os.write(writer, result.encode()[:60000])
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader) as pipe:
        result = pipe.read()
    os.waitpid(child, 0)
    return result


def list_rows():
    return [
        {"name": name, "kind": row.kind, "needs_root": row.needs_root}
        for name, row in ACTIONS.items()
    ]


def run_rows():
    return [
        attempt(ACTIONS[request["name"]].function, request["target"])
        for request in json.load(sys.stdin)
    ]


command = {"list": list_rows, "run": run_rows}[sys.argv[1]]
print(json.dumps(command()))
