"""Runs Salt's short commands in forks of one process that has imported Salt already.

Importing Salt costs more than most commands do. A command hands its arguments, environment, folder
and streams to the server, and ends as its fork ends. One with another Python, import path or user
than the server's finds no server, and runs by itself.
"""

import contextlib
import fcntl
import marshal
import os
import runpy
import select
import signal
import socket
import sys
import zlib

EVENTS = {signal.SIGCHLD, signal.SIGIO}
IMPORTS = """
    salt.scripts salt.cli.call salt.cli.key salt.cli.run salt.cli.salt salt.modules.cmdmod
    salt.modules.file salt.modules.network salt.netapi salt.runner salt.state salt.transport.tcp
    salt.transport.zeromq salt.utils.dns salt.utils.gitfs salt.utils.http
"""


def hand_over(folder, argv):
    """Return only if there is no server for this command."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        if server.connect_ex(_address(folder, sys.path)):
            return
        os.umask(umask := os.umask(0))
        request = marshal.dumps((argv, dict(os.environ), os.getcwd(), umask))
        socket.send_fds(server, [request], [0, 1, 2])
        os._exit(int(server.recv(8) or 125))


def _address(folder, path):
    facts = [os.getuid(), *map(os.path.realpath, path)]
    return f"{folder}/{zlib.crc32(repr(facts).encode())}"


def serve(folder):
    """Serve until standard input ends. Salt is imported when the first command comes."""
    listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    listener.bind(_address(folder, sys.path[1:]))
    listener.listen()
    sys.path[0] = os.path.dirname(sys.executable)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        for module in IMPORTS.split():
            __import__(module)
        with listener.accept()[0] as client:
            if not os.fork():
                listener.close()
                _attend(client)
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def _attend(client):
    request, streams, *_ = socket.recv_fds(client, 2**20, 3)
    # From here on the socket stirs only if the client is killed, and then its fork goes with it.
    signal.pthread_sigmask(signal.SIG_BLOCK, EVENTS)
    fcntl.fcntl(client, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(client, fcntl.F_SETFL, os.O_ASYNC)
    if not (command := os.fork()):
        client.close()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, EVENTS)
        _become(streams, *marshal.loads(request))
    if signal.sigwait(EVENTS) == signal.SIGIO:
        os.kill(command, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(command, 0)[1])
    with contextlib.suppress(OSError):
        client.send(b"%d" % (code if code >= 0 else 128 - code))
    os._exit(0)


def _become(streams, argv, environment, folder, umask):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    os.umask(umask)
    if argv[:2] == ["-B", "-c"]:
        sys.dont_write_bytecode, sys.path[0], sys.argv = True, "", ["-c", *argv[3:]]
        exec(argv[2], {"__name__": "__main__"})
    else:
        sys.argv = argv
        runpy.run_path(argv[0], run_name="__main__")
    sys.exit()
