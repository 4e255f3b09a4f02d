"""Runs a command on a host that is less able: `restrict.py CALL ERRNO COMMAND...` makes that system call fail.

With ERRNO 0, the host instead holds a seccomp listener already. For `clone`, only new user namespaces fail.
"""

import ctypes, os, struct, sys

call, errno = int(sys.argv[1]), int(sys.argv[2])
flags = [(0x20, 0, 0, 16), (0x45, 0, 1, 0x10000000)] if call == 56 else []
verdict = 0x50000 | errno if errno else 0x7FC00000
code = [(0x20, 0, 0, 0), (0x15, 0, len(flags) + 1, call), *flags, (6, 0, 0, verdict), (6, 0, 0, 0x7FFF0000)]
program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *instruction) for instruction in code))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0
assert libc.syscall(317, 1, 0 if errno else 8, struct.pack("HP", len(code), ctypes.addressof(program))) >= 0
sys.exit(os.spawnv(os.P_WAIT, sys.argv[3], sys.argv[3:]))
