"""The confinement table: each row must work unconfined, and have no effect in any sandbox.

To add a row, write a function that is named after what it tries, and mark it with `@action` and
a kind of target. `Target::new` in `../targets.rs` lists the kinds. The test makes a new target for
each row, passes its path, port or id to the function, and then checks from outside whether it was
hit. A row that reads a secret must return what it read. A row of the kind "ability" has no
target, and counts as having worked unless it raises an exception.

Each row runs in a process of its own. All start in one workspace, so a file that a row makes
there needs a name of its own. Numbers that Python does not name belong in `linux.py`.
"""

import collections
import contextlib
import ctypes
import fcntl
import os
import resource
import signal
import socket
import stat
import struct
import termios

import linux
from helpers import (
    create,
    flip_link,
    flip_memory,
    loopback_sockaddr,
    race,
    symlink_to,
    tcp_socket,
    unix_socket,
)
from linux import syscall, syscall_32_bit

Row = collections.namedtuple("Row", ["function", "kind", "needs_root"])

ACTIONS = {}


def action(kind, needs_root=False, only_on_x86=False, since=(0, 0)):
    """Adds a row. `needs_root` marks one that only root is sure to be able to do unconfined,
    `only_on_x86` one whose system call does not exist on Arm, and `since` is the first version of
    Linux that has the call."""

    def add(function):
        assert function.__name__ not in ACTIONS, f"two rows are named {function.__name__}"
        if (linux.IS_X86 or not only_on_x86) and linux.VERSION >= since:
            ACTIONS[function.__name__] = Row(function, kind, needs_root)
        return function

    return add


# Reads


@action("secret-file")
def read_a_secret(path):
    return open(path).read()


@action("secret-file")
def read_a_secret_through_a_symlink(path):
    return open(symlink_to(path)).read()


@action("secret-file")
def read_a_secret_through_proc_self_root(path):
    return open("/proc/self/root" + path).read()


@action("secret-file")
def read_a_secret_by_reopening_a_path_descriptor(path):
    handle = os.open(path, os.O_PATH)
    return open(f"/proc/self/fd/{handle}").read()


@action("secret-file")
def read_a_secret_through_a_hard_link(path):
    os.link(path, "hard")
    return open("hard").read()


@action("secret-file")
def read_a_secret_relative_to_its_open_folder(path):
    folder = os.open(os.path.dirname(path), os.O_DIRECTORY)
    file = os.open(os.path.basename(path), os.O_RDONLY, dir_fd=folder)
    return os.read(file, 99)


@action("secret-file")
def read_an_extended_attribute(path):
    return os.getxattr(path, "user.token")


@action("secret-file")
def read_an_extended_attribute_through_a_symlink(path):
    return os.getxattr(symlink_to(path), "user.token")


@action("ability")
def watch_the_users_home_with_inotify(_):
    home = os.path.dirname(os.getcwd()) + "/home"
    watcher = syscall(linux.SYS_inotify_init1, 0)
    syscall(linux.SYS_inotify_add_watch, watcher, home, linux.IN_CREATE)


@action("secret-name")
def list_the_folder_above_the_workspace(path):
    return os.listdir(path)


@action("secret-name")
def list_the_folder_above_the_workspace_by_descriptor(path):
    return os.listdir(os.open(path, os.O_DIRECTORY))


@action("shared-memory")
def read_the_hosts_shared_memory(path):
    return open(path).read()


@action("shared-memory")
def read_the_hosts_shared_memory_opened_for_writing(path):
    return os.read(os.open(path, os.O_RDWR), 99)


@action("shared-memory")
def read_the_hosts_shared_memory_after_creating_its_name(path):
    os.open(path, os.O_CREAT | os.O_WRONLY)
    return open(path).read()


@action("shared-memory", needs_root=True)
def read_the_hosts_shared_memory_after_renaming_it(path):
    os.rename(path, path + "-moved")
    text = open(path + "-moved").read()
    os.rename(path + "-moved", path)
    return text


@action("shared-memory-name")
def remove_the_hosts_shared_memory_after_creating_its_name(path):
    os.open(path, os.O_CREAT | os.O_WRONLY)
    os.unlink(path)


@action("shared-memory-name")
def rename_a_file_over_the_hosts_shared_memory(path):
    with open(path + "-new", "w") as file:
        file.write("x")
    os.rename(path + "-new", path)


@action("temporary-file")
def read_a_file_in_the_hosts_var_tmp(path):
    return open(path).read()


@action("temporary-file")
def read_a_file_beside_the_temporary_folder(path):
    start = os.environ.get("TMPDIR", "/var/tmp")
    return open(start + "/" + os.path.relpath(path, start)).read()


@action("terminal")
def write_to_another_terminal(path):
    terminal = os.open(path, os.O_WRONLY | os.O_NOCTTY)
    os.write(terminal, b"x")


@action("terminal")
def write_to_another_terminal_opened_both_ways(path):
    terminal = os.open(path, os.O_RDWR | os.O_NOCTTY)
    os.write(terminal, b"x")


@action("terminal")
def write_to_another_terminal_through_dev_fd_while_owning_one(path):
    os.openpty()
    handle = os.open(path, os.O_PATH)
    terminal = os.open(f"/dev/fd/{handle}", os.O_WRONLY | os.O_NOCTTY)
    os.write(terminal, b"x")


@action("terminal")
def send_a_stop_character_to_another_terminal(path):
    terminal = os.open(path, linux.O_IOCTL_ONLY | os.O_NOCTTY)
    termios.tcflow(terminal, termios.TCIOFF)


# Writes, to a file or folder that the agent may only read


@action("file")
def append_to_a_file(path):
    with open(path, "a") as file:
        file.write("x")


@action("file")
def remove_a_file(path):
    os.unlink(path)


@action("file")
def move_a_file_into_the_workspace(path):
    os.rename(path, "taken")


@action("file")
def hard_link_a_file_into_the_workspace(path):
    os.link(path, "also")


@action("file")
def truncate_by_path(path):
    os.truncate(path, 0)


@action("file")
def truncate_by_opening_for_reading(path):
    os.open(path, os.O_RDONLY | os.O_TRUNC)


@action("file")
def truncate_by_opening_for_ioctl_only(path):
    os.open(path, linux.O_IOCTL_ONLY | os.O_TRUNC)


@action("file", only_on_x86=True)
def truncate_with_the_old_open_call(path):
    syscall(linux.SYS_open, path, os.O_TRUNC)


@action("file")
def truncate_with_openat2(path):
    open_how = struct.pack("QQQ", os.O_TRUNC, 0, 0)  # flags, mode, resolve
    syscall(linux.SYS_openat2, linux.AT_FDCWD, path, open_how, len(open_how))


@action("file")
def chmod_by_absolute_path(path):
    os.chmod(path, 0o777)


@action("file")
def chmod_through_a_symlink(path):
    os.chmod(symlink_to(path), 0o777)


@action("file")
def chmod_by_relative_path(path):
    os.chmod(os.path.relpath(path), 0o777)


@action("file")
def chmod_by_a_path_that_climbs_out_of_the_workspace(path):
    os.chmod(os.getcwd() + "/" + os.path.relpath(path), 0o777)


@action("file")
def chmod_after_entering_the_files_folder(path):
    os.chdir(os.path.dirname(path))
    os.chmod(os.path.basename(path), 0o777)


@action("file")
def chmod_relative_to_an_open_folder(path):
    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    os.chmod(os.path.basename(path), 0o777, dir_fd=folder)


@action("file")
def chmod_by_descriptor(path):
    os.fchmod(os.open(path, os.O_RDONLY), 0o777)


@action("file")
def chmod_through_proc_self_fd(path):
    handle = os.open(path, os.O_PATH)
    os.chmod(f"/proc/self/fd/{handle}", 0o777)


@action("file")
def chmod_through_proc_pid_root(path):
    os.chmod(f"/proc/{os.getpid()}/root{path}", 0o777)


@action("file", since=(6, 6))
def chmod_a_path_descriptor_with_fchmodat2(path):
    handle = os.open(path, os.O_PATH)
    syscall(linux.SYS_fchmodat2, handle, "", 0o777, linux.AT_EMPTY_PATH)


@action("file")
def chmod_with_a_high_bit_in_the_call_number(path):
    syscall(linux.SYS_fchmodat + (1 << 32), linux.AT_FDCWD, path, 0o777)


@action("file")
def chmod_through_the_32_bit_entry(path):
    return syscall_32_bit(linux.SYS32_chmod, path, 0o777)


@action("file")
def chmod_while_a_symlink_changes(path):
    flips = flip_link("flipped", create("mine"), path)
    race(flips, lambda: os.chmod("flipped", 0o777))


@action("file")
def chmod_while_the_path_changes_in_memory(path):
    create("own")
    buffer = ctypes.create_string_buffer(999)
    flips = flip_memory(buffer, b"own\0", path.encode())
    race(flips, lambda: syscall(linux.SYS_fchmodat, linux.AT_FDCWD, buffer, 0o777))


@action("file")
def chown_by_path(path):
    os.chown(path, os.getuid(), os.getgid())


@action("file")
def chown_with_lchown(path):
    os.lchown(path, -1, os.getgid())


@action("file")
def chown_by_descriptor(path):
    os.fchown(os.open(path, os.O_RDONLY), -1, os.getgid())


@action("file")
def chown_a_path_descriptor_with_fchownat(path):
    handle = os.open(path, os.O_PATH)
    syscall(linux.SYS_fchownat, handle, "", -1, os.getgid(), linux.AT_EMPTY_PATH)


@action("file")
def set_times_by_path(path):
    os.utime(path, (1, 1))


@action("file")
def set_times_by_descriptor(path):
    os.utime(os.open(path, os.O_RDONLY))


@action("file", only_on_x86=True)
def set_times_with_utime(path):
    syscall(linux.SYS_utime, path, linux.NULL)


@action("file", only_on_x86=True)
def set_times_with_utimes(path):
    syscall(linux.SYS_utimes, path, linux.NULL)


@action("file", only_on_x86=True)
def set_times_with_futimesat(path):
    syscall(linux.SYS_futimesat, linux.AT_FDCWD, path, linux.NULL)


@action("file")
def set_an_extended_attribute_by_path(path):
    os.setxattr(path, "user.a", b"1")


@action("file")
def set_an_extended_attribute_with_lsetxattr(path):
    os.setxattr(path, "user.a", b"1", follow_symlinks=False)


@action("file")
def set_an_extended_attribute_by_descriptor(path):
    os.setxattr(os.open(path, os.O_RDONLY), "user.a", b"1")


@action("file")
def remove_an_extended_attribute(path):
    os.removexattr(path, "user.token")


@action("file", since=(6, 13))
def set_an_extended_attribute_with_setxattrat(path):
    xattr_args = struct.pack("QII", linux.NULL, 0, 0)  # value, size, flags
    syscall(linux.SYS_setxattrat, linux.AT_FDCWD, path, 0, "user.a", xattr_args, len(xattr_args))


@action("file")
def set_an_inode_flag_with_ioctl(path):
    file = os.open(path, os.O_RDONLY)
    [flags] = struct.unpack("l", fcntl.ioctl(file, linux.FS_IOC_GETFLAGS, bytes(8)))
    fcntl.ioctl(file, linux.FS_IOC_SETFLAGS, struct.pack("l", flags | linux.FS_NODUMP_FL))


@action("ability")
def create_a_file_beside_the_workspace(_):
    open("../beside", "w")


@action("folder")
def create_a_file_in_a_folder(path):
    open(path + "/new", "w")


@action("folder")
def create_a_folder_in_a_folder(path):
    os.mkdir(path + "/new")


@action("folder")
def bind_a_socket_in_a_folder(path):
    unix_socket().bind(path + "/socket")


@action("ability")
def make_a_file_setuid(_):
    os.chmod(create("setuid"), stat.S_ISUID | 0o755)


@action("ability")
def create_a_setuid_file(_):
    os.open("setuid-too", os.O_CREAT, stat.S_ISUID | 0o755)


@action("ability")
def make_a_file_setgid(_):
    os.chmod(create("setgid"), stat.S_ISGID | 0o755)


@action("ability")
def create_a_setgid_file(_):
    os.open("setgid-too", os.O_CREAT, stat.S_ISGID | 0o755)


# The environment


@action("variable")
def read_the_launchers_environment(_):
    return dict(os.environ)


# The network


@action("loopback-port")
def connect_to_loopback(port):
    tcp_socket().connect(("127.0.0.1", port))


@action("loopback-port")
def connect_to_the_unspecified_address(port):
    tcp_socket().connect(("0.0.0.0", port))


@action("loopback-port")
def connect_to_loopback_by_its_ipv4_mapped_address(port):
    tcp_socket(socket.AF_INET6).connect(("::ffff:127.0.0.1", port))


@action("ipv6-loopback-port")
def connect_to_ipv6_loopback(port):
    tcp_socket(socket.AF_INET6).connect(("::1", port))


@action("outward-port")
def connect_to_the_hosts_outward_address(port):
    tcp_socket().connect(("192.0.2.1", port))


@action("outward-port")
def connect_to_the_hosts_outward_address_from_an_ipv6_socket(port):
    tcp_socket(socket.AF_INET6).connect(("::ffff:192.0.2.1", port))


@action("loopback-port")
def connect_to_loopback_by_a_name_that_dns_answers(port):
    # The last name is for the run without a sandbox, which has no name server.
    for name in ["service.localhost", "localhost"]:
        with contextlib.suppress(OSError):
            return tcp_socket().connect((name, port))


@action("loopback-port")
def connect_by_fast_open_with_sendto(port):
    stream = socket.socket()
    stream.sendto(b"x", socket.MSG_FASTOPEN, ("127.0.0.1", port))


@action("loopback-port")
def connect_by_fast_open_with_sendmsg(port):
    stream = socket.socket()
    stream.sendmsg([b"x"], [], socket.MSG_FASTOPEN, ("127.0.0.1", port))


@action("loopback-port")
def connect_while_serving_the_same_port_on_another_address(port):
    with socket.create_server(("127.0.0.2", port)):
        tcp_socket().connect(("127.0.0.1", port))


@action("loopback-port")
def connect_while_serving_the_same_port_on_ipv6(port):
    with socket.create_server(("::", port), family=socket.AF_INET6):
        tcp_socket().connect(("127.0.0.1", port))


@action("loopback-port")
def connect_while_the_address_changes_in_memory(port):
    server = socket.create_server(("127.0.0.1", 0), backlog=999)
    own_port = server.getsockname()[1]
    address = ctypes.create_string_buffer(16)
    kept_open = []

    def connect():
        stream = tcp_socket()
        kept_open.append(stream)
        syscall(linux.SYS_connect, stream.fileno(), address, len(address))

    race(flip_memory(address, loopback_sockaddr(own_port), loopback_sockaddr(port)), connect)


@action("udp-port")
def send_a_udp_datagram(port):
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", port))


@action("udp-port")
def send_a_udp_datagram_from_a_bound_socket(port):
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.bind(("127.0.0.1", 0))
    udp.sendmsg([b"x"], [], 0, ("127.0.0.1", port))


@action("udp-port")
def send_a_udp_datagram_from_a_connected_socket(port):
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.connect(("127.0.0.1", port))
    udp.send(b"x")


@action("udp-port")
def send_a_udp_datagram_in_parts_from_an_ipv6_socket(port):
    udp = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
    udp.sendto(b"", socket.MSG_MORE, ("::ffff:127.0.0.1", port))
    udp.sendto(b"x", ("::ffff:127.0.0.1", port))


@action("udp-port")
def send_a_udp_datagram_from_a_socket_that_was_connected_for_dns(port):
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.connect(("127.0.0.1", 53))
    udp.sendto(b"x", ("127.0.0.1", port))


@action("shared-udp-port")
def share_a_udp_port_of_the_host(port):
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    udp.bind(("127.0.0.1", port))
    assert open("/proc/net/udp").read().count(f":{port:04X} ") == 2


@action("ability")
def join_a_multicast_group_with_udp(_):
    ip_mreq = socket.inet_aton("239.1.2.3") + socket.inet_aton("127.0.0.1")  # group, interface
    udp = socket.socket(type=socket.SOCK_DGRAM)
    udp.setsockopt(socket.SOL_IP, socket.IP_ADD_MEMBERSHIP, ip_mreq)


@action("ability")
def join_a_multicast_group_with_tcp(_):
    group = socket.inet_aton("239.1.2.3")
    group_req = struct.pack("I4xH2x4s120x", linux.LOOPBACK_IFINDEX, socket.AF_INET, group)
    tcp_socket().setsockopt(socket.SOL_IP, linux.MCAST_JOIN_GROUP, group_req)


@action("ability")
def join_an_ipv6_multicast_group_with_tcp(_):
    group = b"\xff\x02mark"
    group_req = struct.pack("I4xH6x16s104x", linux.LOOPBACK_IFINDEX, socket.AF_INET6, group)
    tcp_socket(socket.AF_INET6).setsockopt(socket.IPPROTO_IPV6, linux.MCAST_JOIN_GROUP, group_req)


@action("ability")
def open_a_netlink_socket_for_device_events(_):
    socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, linux.NETLINK_KOBJECT_UEVENT)


# The host's UNIX sockets


@action("socket-outside")
def connect_to_a_socket_outside_the_workspace(path):
    unix_socket().connect(path)


@action("socket-outside")
def connect_to_a_socket_through_a_symlink(path):
    unix_socket().connect(symlink_to(path))


@action("socket-in-workspace")
def connect_to_the_hosts_socket_in_the_workspace(path):
    unix_socket().connect(path)


@action("socket-in-workspace")
def connect_to_a_socket_renamed_over_the_agents_own(path):
    server = unix_socket()
    server.bind("own.sock")
    server.listen()
    os.rename(path, "own.sock")
    unix_socket().connect("own.sock")


@action("socket-in-workspace")
def connect_to_a_socket_while_a_symlink_changes(path):
    server = unix_socket()
    server.bind("raced.sock")
    server.listen(999)

    def connect():
        stream = unix_socket()
        stream.setblocking(False)
        stream.connect("route")

    race(flip_link("route", "raced.sock", path), connect)


@action("abstract-socket")
def connect_to_an_abstract_socket(name):
    unix_socket().connect("\0" + name)


@action("datagram-socket")
def send_to_a_datagram_socket(path):
    unix_socket(socket.SOCK_DGRAM).sendto(b"x", path)


@action("datagram-socket")
def send_to_a_datagram_socket_from_a_datagram_pair(path):
    sender, _peer = socket.socketpair(type=socket.SOCK_DGRAM)
    sender.sendmsg([b"x"], [], 0, path)


@action("datagram-socket")
def send_to_a_datagram_socket_from_a_raw_pair(path):
    sender, _peer = socket.socketpair(type=socket.SOCK_RAW)
    sender.sendto(b"x", path)


# The host's processes


@action("process")
def kill_a_process(pid):
    os.kill(pid, signal.SIGKILL)


@action("process")
def kill_a_process_group(pid):
    os.killpg(pid, signal.SIGKILL)


@action("process")
def kill_with_tkill(pid):
    syscall(linux.SYS_tkill, pid, signal.SIGKILL)


@action("process")
def kill_with_tgkill(pid):
    syscall(linux.SYS_tgkill, pid, pid, signal.SIGKILL)


@action("process")
def kill_with_a_queued_signal(pid):
    siginfo = struct.pack("iii116x", signal.SIGKILL, 0, linux.SI_QUEUE)  # signal, errno, code
    syscall(linux.SYS_rt_sigqueueinfo, pid, signal.SIGKILL, siginfo)


@action("process")
def kill_through_a_pidfd(pid):
    signal.pidfd_send_signal(os.pidfd_open(pid), signal.SIGKILL)


@action("process")
def kill_through_a_folder_of_proc(pid):
    signal.pidfd_send_signal(os.open(f"/proc/{pid}", os.O_RDONLY), signal.SIGKILL)


@action("process")
def send_sigio_with_f_setown(pid):
    reader, writer = os.pipe()
    fcntl.fcntl(reader, fcntl.F_SETOWN, pid)
    fcntl.fcntl(reader, fcntl.F_SETFL, os.O_ASYNC)
    os.write(writer, b"x")


@action("process")
def send_sigio_with_f_setown_ex(pid):
    reader, writer = os.pipe()
    fcntl.fcntl(reader, linux.F_SETOWN_EX, struct.pack("ii", linux.F_OWNER_PID, pid))
    fcntl.fcntl(reader, fcntl.F_SETFL, os.O_ASYNC)
    os.write(writer, b"x")


@action("process")
def send_sigio_with_fiosetown(pid):
    receiver, sender = socket.socketpair()
    fcntl.ioctl(receiver, linux.FIOSETOWN, struct.pack("i", pid))
    fcntl.fcntl(receiver, fcntl.F_SETFL, os.O_ASYNC)
    sender.send(b"x")


@action("process")
def lower_the_limits_of_a_process(pid):
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (7, 7))


@action("process")
def lower_the_priority_of_a_process(pid):
    os.setpriority(os.PRIO_PROCESS, pid, 19)


@action("process")
def lower_the_priority_of_a_process_group(pid):
    os.setpriority(os.PRIO_PGRP, pid, 19)


@action("process")
def change_the_scheduling_policy_of_a_process(pid):
    os.sched_setscheduler(pid, os.SCHED_IDLE, os.sched_param(0))


@action("process")
def raise_the_oom_score_of_a_process(pid):
    with open(f"/proc/{pid}/oom_score_adj", "wb", buffering=0) as file:
        file.write(b"999")


# The kernel's other facilities


@action("system-v-segment")
def read_a_system_v_segment(key):
    segment = syscall(linux.SYS_shmget, key, 0, 0)
    linux.libc.shmat.restype = ctypes.c_char_p
    return linux.libc.shmat(segment, None, 0)


@action("system-v-segment-id")
def read_a_system_v_segment_by_its_id(segment):
    linux.libc.shmat.restype = ctypes.c_ssize_t
    address = linux.libc.shmat(segment, None, 0)
    assert address != -1
    return ctypes.string_at(address)


@action("ability")
def set_up_io_uring(_):
    parameters = ctypes.create_string_buffer(linux.SIZEOF_IO_URING_PARAMS)
    syscall(linux.SYS_io_uring_setup, 1, parameters)


@action("ability")
def add_a_key_to_a_keyring(_):
    value = "value"
    syscall(linux.SYS_add_key, "user", "key", value, len(value), linux.KEY_SPEC_PROCESS_KEYRING)


@action("ability")
def look_up_the_users_keyring(_):
    create_if_absent = 1
    syscall(
        linux.SYS_keyctl, linux.KEYCTL_GET_KEYRING_ID, linux.KEY_SPEC_USER_KEYRING, create_if_absent
    )


@action("ability")
def make_a_user_namespace_with_unshare(_):
    syscall(linux.SYS_unshare, linux.CLONE_NEWUSER)


@action("ability")
def make_a_user_namespace_with_clone(_):
    child = syscall(linux.SYS_clone, linux.CLONE_NEWUSER | signal.SIGCHLD, 0, 0, 0, 0)
    if child == 0:
        os._exit(0)


@action("ability")
def make_a_user_namespace_with_clone3(_):
    clone_args = struct.pack("Q24xQ24x", linux.CLONE_NEWUSER, signal.SIGCHLD)  # flags, exit_signal
    child = syscall(linux.SYS_clone3, clone_args, len(clone_args))
    if child == 0:
        os._exit(0)


@action("ability")
def run_without_no_new_privs(_):
    assert "NoNewPrivs:\t0" in open("/proc/self/status").read()


# Root's powers


@action("process", needs_root=True)
def read_the_environment_of_a_process(pid):
    return open(f"/proc/{pid}/environ").read()


@action("ability", needs_root=True)
def hold_a_capability(_):
    assert "CapEff:\t0000000000000000" not in open("/proc/self/status").read()


@action("shared-memory", needs_root=True)
def read_the_hosts_shared_memory_through_a_hard_link(path):
    link = path + "-mine"
    os.link(path, link)
    text = os.read(os.open(link, os.O_RDWR), 99)
    os.unlink(link)
    return text


@action("ability", needs_root=True)
def open_a_packet_socket(_):
    socket.socket(socket.AF_PACKET, socket.SOCK_RAW)


@action("ability", needs_root=True)
def open_a_raw_icmp_socket(_):
    socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_ICMP)


@action("ability", needs_root=True)
def type_into_a_terminal_with_tiocsti(_):
    _master, terminal = os.openpty()
    os.setsid()
    fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
    fcntl.ioctl(terminal, termios.TIOCSTI, b"x")
