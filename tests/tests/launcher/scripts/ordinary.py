"""Ordinary work that other sandboxes break. Run with unittest, inside the sandbox."""

import asyncio
import concurrent.futures
import ctypes
import multiprocessing
import os
import pty
import resource
import signal
import socket
import stat
import subprocess
import tempfile
import termios
import time
import tty
import unittest
from multiprocessing import shared_memory

IN_CREATE = 0x100


def sh(script):
    """Runs a script, which must succeed at every step, and returns its output."""
    result = subprocess.run(["/bin/sh", "-ec", script], check=True, capture_output=True, text=True)
    return result.stdout.strip()


class Files(unittest.TestCase):
    def setUp(self):
        os.chdir(tempfile.mkdtemp(dir=os.environ["PWD"]))

    def test_modes_times_owners_and_attributes(self):
        sh("""
            mkdir -p a/b
            echo x > a/b/f
            ln -s b/f a/l
            chmod 751 a/l
            touch -d @1000 a/b/f
            touch -h -d @7 a/l
        """)
        os.setxattr("a/l", "user.k", b"v")
        os.chown("a/b/f", os.getuid(), -1)
        os.chmod("a/b", 0o750, follow_symlinks=True)
        ctypes.CDLL(None).lchmod(b"a", 0o711)
        sh("""
            cp -a a copy
            tar cf t.tar a
            mkdir x
            tar xpf t.tar -C x
            mv x/a x/moved
            mv x/moved $TMPDIR/
        """)
        for top in ("copy", os.environ["TMPDIR"] + "/moved"):
            self.assertEqual(sh(f"cd {top} && stat -c '%a %Y' b/f l"), "751 1000\n777 7")
            self.assertEqual(sh(f"cd {top} && stat -c %a . b"), "711\n750")
        self.assertEqual(os.getxattr("copy/b/f", "user.k"), b"v")
        os.removexattr("copy/b/f", "user.k")
        os.truncate("copy/b/f", 1)
        self.assertEqual(os.listxattr("copy/b/f"), [])
        self.assertEqual(os.path.getsize("copy/b/f"), 1)
        self.assertRaises(FileNotFoundError, os.chmod, "absent", 0o600)

    def test_watching_a_folder(self):
        libc = ctypes.CDLL(None)
        for _ in range(300):
            os.close(libc.inotify_init())
        # The watcher is moved to another descriptor, and then used from another thread.
        first = libc.inotify_init1(os.O_CLOEXEC)
        watcher = libc.inotify_init()
        os.dup2(first, watcher)
        os.close(first)
        libc.inotify_init()
        with concurrent.futures.ThreadPoolExecutor() as threads:
            watch = threads.submit(libc.inotify_add_watch, watcher, b".", IN_CREATE)
            self.assertGreater(watch.result(), 0)
        sh("touch created")
        self.assertIn(b"created", os.read(watcher, 999))

    def test_a_shared_repository(self):
        self.assertEqual(sh("git init -q --shared && stat -c %A .git/objects"), "drwxrwsr-x")

    def test_private_folders(self):
        for name in (
            "HOME",
            "TMPDIR",
            "XDG_CONFIG_HOME",
            "XDG_CACHE_HOME",
            "XDG_DATA_HOME",
            "XDG_STATE_HOME",
            "XDG_RUNTIME_DIR",
        ):
            self.assertEqual(sh(f'echo ok > "${name}/f" && cat "${name}/f"'), "ok")

    def test_tmpfile(self):
        libc = ctypes.CDLL(None)
        libc.tmpfile.restype = ctypes.c_void_p
        self.assertIsNotNone(libc.tmpfile())

    def test_standard_streams_by_name(self):
        output = sh("""
            echo in | bash -c '
                cat /dev/stdin <(echo sub) > /dev/stdout
                echo > /dev/stderr
                echo > /dev/null
            '
        """)
        self.assertEqual(output, "in\nsub")

    def test_login_shell_is_quiet(self):
        self.assertEqual(sh("bash -lc 'echo hi' 2>&1"), "hi")

    def test_what_bun_does(self):
        """Bun reads its own files in /proc, and lists every folder above the current one."""
        read_proc = "cat /proc/self/status /proc/self/maps; readlink /proc/self/exe"
        self.assertIn("Name:", sh(f"""sh -c 'sh -c "{read_proc}"'"""))
        path = os.getcwd()
        while path != "/":
            path, child = os.path.split(path)
            self.assertIn(child, os.listdir(os.open(path, os.O_RDONLY | os.O_DIRECTORY)))

    def test_git_commit_with_the_users_name(self):
        sh("git init -q && echo x > f && git add . && git commit -qm first")
        self.assertEqual(sh("git log --format='%an <%ae>'"), "The User <user@example.test>")
        self.assertEqual(sh("git status --porcelain"), "")


class Terminals(unittest.TestCase):
    def test_openpty_and_raw_mode(self):
        master, slave = os.openpty()
        tty.setraw(slave)
        os.write(master, b"x")
        reopened = os.open(os.ttyname(slave), os.O_RDWR | os.O_NOCTTY)
        self.assertEqual(os.read(reopened, 1), b"x")
        self.assertFalse(termios.tcgetattr(slave)[tty.LFLAG] & termios.ICANON)

    def test_a_child_with_a_controlling_terminal(self):
        script = """
            for to in /dev/tty /dev/stderr $(tty); do
                printf + > $to
            done
            printf .
            read line
        """
        pid, master = pty.fork()
        if pid == 0:
            os.execvp("sh", ["sh", "-c", script])
        seen = b""
        while b"." not in seen:
            seen += os.read(master, 99)
        os.write(master, b"\n")
        _, status = os.waitpid(pid, 0)
        self.assertEqual(seen, b"+++.")
        self.assertEqual(status, 0)


class Processes(unittest.TestCase):
    def test_pools(self):
        for method in ("fork", "spawn", "forkserver"):
            context = multiprocessing.get_context(method)
            with concurrent.futures.ProcessPoolExecutor(2, context) as pool:
                self.assertEqual(list(pool.map(abs, [-1, -2])), [1, 2])

    def test_shared_memory(self):
        made = shared_memory.SharedMemory(create=True, size=8)
        made.buf[0] = 7
        attached = shared_memory.SharedMemory(made.name)
        self.assertEqual(attached.buf[0], 7)
        self.assertEqual(multiprocessing.Value("i", 3).value, 3)
        attached.close()
        made.close()
        made.unlink()

    def test_a_manager(self):
        with multiprocessing.Manager() as manager:
            self.assertEqual(manager.list([1])[0], 1)

    def test_signals_limits_and_priorities_of_own_children(self):
        for kill in (os.kill, os.killpg):
            child = subprocess.Popen(["sleep", "60"], start_new_session=True)
            resource.prlimit(child.pid, resource.RLIMIT_CORE, (0, 0))
            os.setpriority(os.PRIO_PROCESS, child.pid, 19)
            os.sched_setaffinity(child.pid, os.sched_getaffinity(0))
            kill(child.pid, signal.SIGTERM)
            self.assertEqual(child.wait(), -signal.SIGTERM)
            self.assertRaises(ProcessLookupError, kill, child.pid, signal.SIGTERM)
        self.assertEqual(sh("timeout 0.1 sleep 5 || echo $?"), "124")

    def test_a_daemon_is_still_supervised(self):
        path = tempfile.mktemp()
        daemon = f"""
            sleep 0.1
            touch {path}.new
            chmod 611 {path}.new
            mv {path}.new {path}
        """
        sh(f"(setsid sh -c '{daemon}' >/dev/null 2>&1 &)")
        while not os.path.exists(path):
            time.sleep(0.01)
        self.assertEqual(stat.S_IMODE(os.stat(path).st_mode), 0o611)


class Servers(unittest.TestCase):
    def exchange(self, server, family, address):
        with socket.socket(family) as client:
            client.connect(address)
            accepted, _ = server.accept()
            client.send(b"hi")
        self.assertEqual(accepted.recv(9), b"hi")
        self.assertEqual(accepted.recv(9), b"")
        accepted.close()

    def test_tcp(self):
        for server_family, server_host, client_family, client_host in [
            (socket.AF_INET, "127.0.0.1", socket.AF_INET, "127.0.0.1"),
            (socket.AF_INET, "0.0.0.0", socket.AF_INET, "localhost"),
            (socket.AF_INET6, "::1", socket.AF_INET6, "::1"),
            (socket.AF_INET6, "::", socket.AF_INET, "127.0.0.1"),
        ]:
            dual_stack = server_family != client_family
            with socket.create_server(
                (server_host, 0), family=server_family, dualstack_ipv6=dual_stack
            ) as server:
                port = server.getsockname()[1]
                self.exchange(server, client_family, (client_host, port))

    def test_unix(self):
        os.chdir(os.environ["PWD"])
        absolute = tempfile.mktemp()
        relative = f"relative-{os.getpid()}.sock"
        abstract = f"\0abstract-{os.environ['TMPDIR']}"
        for address in (absolute, relative, abstract):
            with socket.socket(socket.AF_UNIX) as server:
                server.bind(address)
                server.listen()
                self.exchange(server, socket.AF_UNIX, address)

    def test_finding_a_free_port_and_closing_a_server(self):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            address = probe.getsockname()
        with socket.socket() as server:
            server.bind(address)
            server.listen()
        self.assertRaises(ConnectionRefusedError, socket.create_connection, address)

    def test_options_set_before_connecting_stay(self):
        with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.connect(server.getsockname())
            self.assertEqual(client.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY), 1)

    def test_a_server_handed_to_a_child(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            address = server.getsockname()
            moved = os.dup(server.fileno())
        answer_once = "import socket; socket.socket(fileno=0).accept()[0].send(b'up')"
        child = subprocess.Popen(["python3", "-c", answer_once], stdin=moved)
        os.close(moved)
        time.sleep(0.25)
        self.assertEqual(socket.create_connection(address).recv(2), b"up")
        child.wait()

    def test_asyncio(self):
        async def main():
            async def serve(reader, writer):
                line = await reader.readline()
                writer.write(await asyncio.to_thread(bytes.upper, line))

            server = await asyncio.start_server(serve, "127.0.0.1", 0)
            reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
            writer.write(b"x\n")
            return await reader.readline()

        self.assertEqual(asyncio.run(main()), b"X\n")

    def test_socket_pairs(self):
        for kind in (socket.SOCK_STREAM, socket.SOCK_SEQPACKET, socket.SOCK_DGRAM):
            one, other = socket.socketpair(type=kind)
            one.send(b"x")
            self.assertEqual(other.recv(9), b"x")

    def test_listing_interfaces(self):
        self.assertIn("lo", [name for _, name in socket.if_nameindex()])
