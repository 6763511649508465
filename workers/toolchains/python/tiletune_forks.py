"""Makes more compilers by copying one that has done its imports. template.c is the other end."""

import ctypes
import os
import select
import signal
import socket
import threading
import time

CHANNEL, CONTROL = 3, 4
PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36

prctl = ctypes.CDLL(None).prctl


def fork_for_supervisor(control: socket.socket) -> bool:
    """True in the new process. It is orphaned at once, which makes it the supervisor's child."""
    prctl(PR_SET_CHILD_SUBREAPER, 0)
    if child := os.fork():
        os.waitpid(child, 0)
        return False
    parent = os.getpid()
    if os.fork():
        os._exit(0)
    while os.getppid() == parent:
        time.sleep(0.001)
    os.setpgid(0, 0)
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    control.send(b".")  # the system tells the supervisor who sent it
    return True


def serve_copies(control: socket.socket) -> None:
    """Returns only in a copy, which has the channel and the log that came with its request."""
    os.dup2(CONTROL, CHANNEL)  # lets go of the first compiler's, and keeps the number taken
    while descriptors := socket.recv_fds(control, 1, 2)[1]:
        is_copy = fork_for_supervisor(control)
        if is_copy:
            channel, log = descriptors
            os.dup2(channel, CHANNEL, inheritable=False)
            os.dup2(log, 1)
            os.dup2(log, 2)
        for descriptor in descriptors:
            os.close(descriptor)
        if is_copy:
            return
    os._exit(0)


def leave_template(is_ready: bool) -> bool:
    """Leaves a process that only makes copies of this one. Returns True in each of those."""
    with socket.socket(fileno=CONTROL) as control:
        is_wanted = not select.select([control], [], [], 0)[0]  # or else its other end is closed
        is_safe = threading.active_count() == 1  # a copy would wait in vain for other threads
        is_copy = is_ready and is_wanted and is_safe and fork_for_supervisor(control)
        if is_copy:
            serve_copies(control)
    prctl(PR_SET_CHILD_SUBREAPER, 1)  # so that the memory of its orphans counts as its own
    return is_copy
