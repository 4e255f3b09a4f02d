"""A System V segment that any user may attach: `segment.py KEY create TEXT` or `KEY remove`."""

import ctypes
import sys

IPC_CREAT = 0o1000
IPC_RMID = 0
SIZE = 99

libc = ctypes.CDLL(None)
libc.shmat.restype = ctypes.c_void_p

segment = libc.shmget(int(sys.argv[1]), SIZE, IPC_CREAT | 0o666)
if sys.argv[2] == "create":
    text = sys.argv[3].encode()
    ctypes.memmove(libc.shmat(segment, None, 0), text, len(text))
    print(segment)
else:
    libc.shmctl(segment, IPC_RMID, None)
