"""System calls by number, and the constants of Linux on x86-64 that Python does not name."""

import ctypes
import mmap
import struct

SYS_open = 2
SYS_shmget = 29
SYS_connect = 42
SYS_clone = 56
SYS_chmod = 90
SYS_rt_sigqueueinfo = 129
SYS_utime = 132
SYS_tkill = 200
SYS_tgkill = 234
SYS_utimes = 235
SYS_add_key = 248
SYS_keyctl = 250
SYS_inotify_add_watch = 254
SYS_fchownat = 260
SYS_futimesat = 261
SYS_unshare = 272
SYS_inotify_init1 = 294
SYS_io_uring_setup = 425
SYS_clone3 = 435
SYS_openat2 = 437
SYS_fchmodat2 = 452
SYS_setxattrat = 463

# The 32-bit entry has numbers of its own.
I386_SYS_chmod = 15

AT_EMPTY_PATH = 0x1000
AT_FDCWD = -100
CLONE_NEWUSER = 0x10000000
F_OWNER_PID = 1
F_SETOWN_EX = 15
FIOSETOWN = 0x8901
FS_IOC_GETFLAGS = 0x80086601
FS_IOC_SETFLAGS = 0x40086602
FS_NODUMP_FL = 0x40
IN_CREATE = 0x100
KEY_SPEC_PROCESS_KEYRING = -2
KEY_SPEC_USER_KEYRING = -4
KEYCTL_GET_KEYRING_ID = 0
LOOPBACK_IFINDEX = 1
MAP_32BIT = 0x40
MCAST_JOIN_GROUP = 42
NETLINK_KOBJECT_UEVENT = 15
NULL = 0
SI_QUEUE = -1
SIZEOF_IO_URING_PARAMS = 120

# Linux's fourth access mode: the descriptor can neither read nor write, but takes ioctl.
O_IOCTL_ONLY = 3

libc = ctypes.CDLL(None, use_errno=True)
libc.syscall.restype = ctypes.c_long


def to_c(argument):
    if isinstance(argument, int):
        return ctypes.c_long(argument)
    if isinstance(argument, str):
        return argument.encode()
    return argument


def syscall(number, *arguments):
    """Makes a system call, and raises OSError if it fails."""
    result = libc.syscall(ctypes.c_long(number), *map(to_c, arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), "failed")
    return result


def syscall_i386(number, path, value):
    """Makes a system call through the 32-bit entry, and returns its raw result."""
    # The code and the path share one page, at an address that fits a 32-bit register.
    page = mmap.mmap(
        -1,
        mmap.PAGESIZE,
        mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_32BIT,
        prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC,
    )
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    path_offset = 64
    instructions = [
        b"\x53",  # push rbx
        b"\xb8" + struct.pack("I", number),  # mov eax, number
        b"\xbb" + struct.pack("I", address + path_offset),  # mov ebx, path
        b"\xb9" + struct.pack("I", value),  # mov ecx, value
        b"\xcd\x80",  # int 0x80
        b"\x5b",  # pop rbx
        b"\xc3",  # ret
    ]
    page.write(b"".join(instructions).ljust(path_offset, b"\0"))
    page.write(path.encode() + b"\0")
    return ctypes.CFUNCTYPE(ctypes.c_int)(address)()
