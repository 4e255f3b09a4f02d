"""System calls by number, and the constants of Linux that Python does not name."""

import ctypes
import mmap
import os
import re
import struct

VERSION = tuple(int(number) for number in re.findall(r"\d+", os.uname().release)[:2])
IS_X86 = os.uname().machine == "x86_64"


def numbered(x86_64, aarch64):
    return x86_64 if IS_X86 else aarch64


SYS_shmget = numbered(29, 194)
SYS_connect = numbered(42, 203)
SYS_clone = numbered(56, 220)
SYS_rt_sigqueueinfo = numbered(129, 138)
SYS_tkill = numbered(200, 130)
SYS_tgkill = numbered(234, 131)
SYS_add_key = numbered(248, 217)
SYS_keyctl = numbered(250, 219)
SYS_inotify_add_watch = numbered(254, 27)
SYS_fchownat = numbered(260, 54)
SYS_fchmodat = numbered(268, 53)
SYS_unshare = numbered(272, 97)
SYS_inotify_init1 = numbered(294, 26)
SYS_io_uring_setup = 425
SYS_clone3 = 435
SYS_openat2 = 437
SYS_fchmodat2 = 452
SYS_setxattrat = 463

# Only x86 has these older calls.
SYS_open = 2
SYS_utime = 132
SYS_utimes = 235
SYS_futimesat = 261

# The 32-bit entries have numbers of their own. This one is the same on i386 and on Arm.
SYS32_chmod = 15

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


def syscall_arm32(number, path, value):
    """Makes a system call from a 32-bit program, which is the only way on Arm, and returns its status."""
    address = 0x100000
    headers_size = 84
    instructions = [
        0xE28F0010,  # add r0, pc, #16, which is the path
        0xE3001000 | value,  # movw r1, #value
        0xE3007000 | number,  # movw r7, #number
        0xEF000000,  # svc 0
        0xE3007001,  # movw r7, #1, which is exit
        0xEF000000,  # svc 0
    ]
    body = struct.pack("<6I", *instructions) + path.encode() + b"\0"
    size = headers_size + len(body)
    # An executable for version 5 of the EABI, with one segment that is the whole file.
    header = struct.pack("<2H5I6H", 2, 40, 1, address + headers_size, 52, 0, 5 << 24, 52, 32, 1, 0, 0, 0)
    segment = struct.pack("<8I", 1, 0, address, address, size, size, 5, 0x10000)
    program = f"./arm32-{os.getpid()}"
    with open(program, "wb") as file:
        file.write(b"\x7fELF\x01\x01\x01".ljust(16, b"\0") + header + segment + body)
    os.chmod(program, 0o755)
    return os.spawnv(os.P_WAIT, program, [program])


syscall_32_bit = syscall_i386 if IS_X86 else syscall_arm32
