"""Runs a command on a host that is less able.

`restrict.py CALL ERRNO COMMAND...` makes the system call with that number fail. As
NUMBER:INDEX:BITS, CALL fails only if that argument has one of those bits. For `clone`, only new
user namespaces fail. With ERRNO 0, the host instead holds a seccomp listener already.
"""

import ctypes
import os
import struct
import sys

SYS_clone, SYS_seccomp = {"x86_64": (56, 317), "aarch64": (220, 277)}[os.uname().machine]

CLONE_NEWUSER = 0x10000000
PR_SET_NO_NEW_PRIVS = 38
SECCOMP_SET_MODE_FILTER = 1
SECCOMP_FILTER_FLAG_NEW_LISTENER = 8
SECCOMP_RET_ALLOW = 0x7FFF0000
SECCOMP_RET_ERRNO = 0x00050000
SECCOMP_RET_USER_NOTIF = 0x7FC00000

# Operations of classic BPF.
LOAD_WORD = 0x20
JUMP_IF_EQUAL = 0x15
JUMP_IF_ANY_BIT = 0x45
RETURN = 0x06

# Offsets in `struct seccomp_data`.
CALL_NUMBER = 0
FIRST_ARGUMENT = 16


def instruction(operation, operand, otherwise_skip=0):
    return struct.pack("HBBI", operation, 0, otherwise_skip, operand)


call, *condition = map(int, sys.argv[1].split(":"))
errno = int(sys.argv[2])
command = sys.argv[3:]

if errno:
    verdict = SECCOMP_RET_ERRNO | errno
    flags = 0
else:
    verdict = SECCOMP_RET_USER_NOTIF
    flags = SECCOMP_FILTER_FLAG_NEW_LISTENER

if call == SYS_clone:
    condition = [0, CLONE_NEWUSER]
argument_check = []
if condition:
    index, bits = condition
    argument_check = [
        instruction(LOAD_WORD, FIRST_ARGUMENT + 8 * index),
        instruction(JUMP_IF_ANY_BIT, bits, otherwise_skip=1),
    ]
instructions = [
    instruction(LOAD_WORD, CALL_NUMBER),
    instruction(JUMP_IF_EQUAL, call, otherwise_skip=len(argument_check) + 1),
    *argument_check,
    instruction(RETURN, verdict),
    instruction(RETURN, SECCOMP_RET_ALLOW),
]
code = ctypes.create_string_buffer(b"".join(instructions))
sock_fprog = struct.pack("HP", len(instructions), ctypes.addressof(code))

libc = ctypes.CDLL(None)
assert libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
assert libc.syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, sock_fprog) >= 0
sys.exit(os.spawnv(os.P_WAIT, command[0], command))
