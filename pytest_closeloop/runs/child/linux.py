"""This module has the Linux kernel keep a process from changing anything outside itself.

The kernel's limits hold for C extensions too, and cannot be lifted again. A seccomp filter ends
the process at a forbidden system call, with SIGSYS as its exit status. Landlock limits writing to
given folders. Both stop accidents; neither is set up to stop an attacker.
"""

import ctypes
import errno
import mmap
import os
import re
import signal
import struct
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

# Each system call is given with its number on x86-64 and, where it exists, on ARM64.
_REACH_OUTSIDE = """
    connect:42:203 bind:49:200 execve:59:221 execveat:322:281 fork:57 vfork:58
    kill:62:129 pidfd_send_signal:424:424 ptrace:101:117 shmat:30:196 shmctl:31:195 msgsnd:69:189
    msgrcv:70:188 semop:65:193 semtimedop:220:192 semctl:66:191 mq_open:240:180 truncate:76:45
"""
_CHANGE_PATHS = """
    creat:85 unlink:87 unlinkat:263:35 rename:82 renameat:264:38 renameat2:316:276 mkdir:83
    mkdirat:258:34 rmdir:84 link:86 linkat:265:37 symlink:88 symlinkat:266:36 mknod:133
    mknodat:259:33
"""
_CHANGE_MODES_AND_TIMES = """
    chmod:90 fchmod:91:52 fchmodat:268:53 fchmodat2:452:452 utime:132 utimes:235 futimesat:261
    utimensat:280:88
"""
_CHANGE_OWNERS = """
    chown:92 lchown:94 fchown:93:55 fchownat:260:54 setxattr:188:5 lsetxattr:189:6
    removexattr:197:14 lremovexattr:198:15
"""
_USE_A_DESCRIPTOR = """
    read:0:63 write:1:64 readv:19:65 writev:20:66 pread64:17:67 pwrite64:18:68 sendto:44:206
    recvfrom:45:207 sendmsg:46:211 recvmsg:47:212 lseek:8:62 fcntl:72:25 flock:73:32
"""
# A filter cannot read the arguments of these. Told that they are missing, libraries use others.
_OPAQUE = "clone3:435:435 openat2:437:437 io_uring_setup:425:425"
_COLUMNS = {"x86_64": 1, "aarch64": 2}

# These constants of classic BPF come from <linux/filter.h> and <linux/seccomp.h>.
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _TRAP, _FAIL_WITH = 0x7FFF0000, 0x30000, 0x50000
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER = 22, 38, 2
_CLONE_THREAD, _AF_INET6 = 0x10000, 10
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_MOST_CONNECTIONS = 100  # A jump spans at most 255 instructions.
# An instruction is an operation, a jump if true, a jump if false and an operand.
Instruction = tuple[int, int, int, int]

# These constants come from <linux/landlock.h>.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _MAKE_AND_REMOVE, _MOVE = 0x2, 0x1FF0, 0x2000

_SHARED_AND_WRITABLE = re.compile(rb"(?m)^(\w+)-(\w+) .w.s")
_SPARE_MEMORY = 2**30
_THREAD_STACK = 2 * 2**20  # Stacks count as memory, and the usual 8 MB would allow few threads.

IS_SUPPORTED = sys.platform == "linux" and os.uname().machine in _COLUMNS and sys.maxsize > 2**32
_LIBC = ctypes.CDLL(None) if IS_SUPPORTED else None


def restrict(connections: Sequence[int], writable: Sequence[str]) -> bool:
    """Restrict this process, and return False where the system has no means to.

    Afterwards, using one of the descriptors in `connections` ends the process.
    """
    if (libc := _LIBC) is None:
        return False
    for number in (signal.SIGSYS, signal.SIGSEGV):
        libc.signal(number, libc._exit)  # A handler in C acts before an extension goes on.
    _limit_memory(libc)
    _call(libc.prctl, _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    may_write = bool(writable) and _limit_writing(libc, writable)
    program = list(_build_filter(connections[:_MOST_CONNECTIONS], may_write))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    return _call(libc.prctl, _PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, header) == 0


def _call(function: "ctypes._NamedFuncPointer", *arguments: int | bytes) -> int:
    return int(function(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)))


def _limit_memory(libc: ctypes.CDLL) -> None:
    """Allow little more memory, and make shared memory read-only: it may be a mapped file."""
    import resource

    for span in _SHARED_AND_WRITABLE.findall(Path("/proc/self/maps").read_bytes()):
        start, end = (int(address, 16) for address in span)
        _call(libc.mprotect, start, end - start, mmap.PROT_READ)
    threading.stack_size(_THREAD_STACK)
    # RLIMIT_AS would also count the 64 MB of addresses that malloc reserves for each thread.
    most = int(Path("/proc/self/statm").read_bytes().split()[5]) * mmap.PAGESIZE + _SPARE_MEMORY
    with suppress(ValueError):  # The user's own limit is lower.
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))


def _limit_writing(libc: ctypes.CDLL, folders: Sequence[str]) -> bool:
    """Allow writing only in these folders. Return False on a kernel without Landlock."""
    version = _call(libc.syscall, _CREATE_RULESET, 0, 0, 1)
    rights = _WRITE_FILE | _MAKE_AND_REMOVE | (_MOVE if version > 1 else 0)
    ruleset = _call(libc.syscall, _CREATE_RULESET, struct.pack("Q", rights), 8, 0)
    if ruleset < 0:
        return False
    for path, allowed in {**dict.fromkeys(folders, rights), os.devnull: _WRITE_FILE}.items():
        rule = struct.pack("=Qi", allowed, os.open(path, os.O_RDONLY))
        _call(libc.syscall, _ADD_RULE, ruleset, 1, rule, 0)
    return _call(libc.syscall, _RESTRICT_SELF, ruleset, 0) == 0


def _build_filter(connections: Sequence[int], may_write: bool) -> Iterator[Instruction]:
    """Yield the seccomp program, which allows every system call that it has no rule for."""
    allow, trap = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _TRAP)
    unsupported = _RETURN, 0, 0, _FAIL_WITH | errno.EAFNOSUPPORT
    rules: dict[str, list[Instruction]] = {
        _REACH_OUTSIDE: [trap],
        # urllib3 opens an IPv6 socket on import, only to learn whether the system has them.
        "socket:41:198": [_load_argument(0), (_IF_EQUAL, 0, 1, _AF_INET6), unsupported, trap],
        _OPAQUE: [(_RETURN, 0, 0, _FAIL_WITH | errno.ENOSYS)],
        "clone:56:220": [_load_argument(0), (_IF_ANY_BIT, 0, 1, _CLONE_THREAD), allow, trap],
        _USE_A_DESCRIPTOR: [
            _load_argument(0),
            *(step for n in connections for step in ((_IF_EQUAL, 0, 1, n), trap)),
            allow,
        ],
    }
    # Landlock judges the paths, but does not cover modes, times and owners. `shutil.copy2` needs
    # the first two, so those are left to the audit hook in `containment`.
    if may_write:
        rules[_CHANGE_OWNERS] = [(_RETURN, 0, 0, _FAIL_WITH | errno.EPERM)]
    else:
        rules[_CHANGE_PATHS + _CHANGE_MODES_AND_TIMES + _CHANGE_OWNERS] = [trap]
        for call, flags in (("open:2", 1), ("openat:257:56", 2)):
            rules[call] = [_load_argument(flags), (_IF_ANY_BIT, 0, 1, WRITING), trap, allow]
    yield _LOAD, 0, 0, 0  # This loads the number of the system call.
    for calls, steps in rules.items():
        numbers = _numbers_of(calls)
        for place, number in enumerate(numbers, 1):
            to_steps, past_steps = len(numbers) - place, len(steps) if place == len(numbers) else 0
            yield _IF_EQUAL, to_steps, past_steps, number
        yield from steps if numbers else ()
    yield allow


def _load_argument(position: int) -> Instruction:
    return _LOAD, 0, 0, 16 + 8 * position


def _numbers_of(calls: str) -> list[int]:
    column = _COLUMNS[os.uname().machine]
    rows = (call.split(":") for call in calls.split())
    return [int(row[column]) for row in rows if len(row) > column]
