"""The machine that the bot runs on. An SSH host runs this too, so it keeps to Python 3.9."""

import asyncio
import contextlib
import errno
import os
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any

from bot.core.host import CLOCK_LAG, Entry, Finished, JailProblem, Zone
from bot.core.threads import in_daemon_thread
from bot.hosts import files
from bot.hosts.jail import jail_command, program_folders

LONGEST_LINE = 64 * 2**20  # A tool result with an image is one line of JSON.
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


class LocalProcess:
    def __init__(self, process: asyncio.subprocess.Process, errors: IO[bytes]) -> None:
        assert process.stdin and process.stdout
        self._process = process
        self._input = process.stdin
        self._output = process.stdout
        self._errors = errors

    async def write(self, data: bytes) -> None:
        self._input.write(data)
        await self._input.drain()

    async def read_line(self) -> bytes:
        return await self._output.readline()

    async def read_some(self) -> bytes:
        return await self._output.read(2**20)

    async def close(self, grace: float) -> str:
        self._input.close()
        try:
            await asyncio.wait([asyncio.ensure_future(self._process.wait())], timeout=grace)
        finally:
            _kill_group(self._process)
        await self._process.wait()
        if self._errors.closed:
            return ""
        with self._errors:
            return _last_words(self._errors)


def _last_words(errors: IO[bytes]) -> str:
    errors.seek(max(0, errors.tell() - 2000))
    return errors.read().decode(errors="replace").strip()


def _kill_group(process: asyncio.subprocess.Process) -> None:
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


class LocalHost:
    name = "this machine"

    def __init__(self) -> None:
        self._jail_was_tried = False
        self._jail_problem: JailProblem | None = None

    async def spawn(self, argv: Sequence[str], env: Mapping[str, str], cwd: str) -> LocalProcess:
        errors = tempfile.TemporaryFile()  # noqa: SIM115 (it is closed with the process)
        return LocalProcess(await self._start(argv, env, cwd, errors), errors)

    async def run(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: str, stdin: bytes = b""
    ) -> Finished:
        with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as errors:
            given.write(stdin)
            given.seek(0)
            process = await self._start(argv, env, cwd, errors, given)
            try:
                assert process.stdout
                await process.stdout.readexactly(LONGEST_LINE)
            except asyncio.IncompleteReadError as whole:
                return Finished(await process.wait(), whole.partial, _last_words(errors))
            finally:
                _kill_group(process)
        raise OSError(errno.EFBIG, f"its output is over {LONGEST_LINE >> 20} MB")

    async def _start(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        cwd: str,
        errors: IO[bytes],
        given: IO[bytes] | None = None,
    ) -> asyncio.subprocess.Process:
        return await asyncio.create_subprocess_exec(
            *argv,
            env=env,
            cwd=cwd,
            stdin=given or asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=errors,
            limit=LONGEST_LINE,
            start_new_session=True,
        )

    async def jail(self, zones: Sequence[Zone], cwd: str) -> list[str]:
        private = [zone.path for zone in zones if zone.access in ("hidden", "own")]
        programs = program_folders(os.environ.get("PATH", ""), str(Path.home().resolve()), private)
        return jail_command(shutil.which("bwrap") or "bwrap", zones, programs, cwd)

    async def jail_problem(self) -> JailProblem | None:
        if not self._jail_was_tried:
            self._jail_problem, self._jail_was_tried = await self._try_jail(), True
        return self._jail_problem

    async def _try_jail(self) -> JailProblem | None:
        if sys.platform != "linux":
            return JailProblem(
                "bubblewrap runs only on Linux", "Run Farhand on a Linux server to isolate clients."
            )
        if not shutil.which("bwrap"):
            return JailProblem(
                "bubblewrap is not installed",
                "Install it with your package manager, as in `sudo apt-get install bubblewrap`.",
            )
        tried = await self.run([*await self.jail([], "/"), "/bin/sh", "-c", ":"], {}, "/")
        if tried.status == 0:
            return None
        if _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1":
            return JailProblem(
                "AppArmor keeps bubblewrap from making a user namespace",
                "Give bwrap a profile that allows `userns`; docs/security.md has one.",
            )
        return JailProblem(
            f"bubblewrap cannot run here ({tried.errors})",
            "Allow unprivileged user namespaces on this machine or in this container.",
        )

    async def search_path(self) -> str:
        return os.environ.get("PATH") or os.defpath

    async def now(self) -> float:
        return time.time() - CLOCK_LAG

    async def read(self, base: str, path: str, limit: int) -> bytes:
        return await asyncio.to_thread(files.read, base, path, limit)

    async def write(self, base: str, path: str, data: bytes) -> None:
        await asyncio.to_thread(files.write, base, path, data)

    async def append(self, base: str, path: str, data: bytes) -> None:
        await asyncio.to_thread(files.append, base, path, data)

    async def create(self, base: str, path: str, data: bytes) -> str:
        return await asyncio.to_thread(files.create, base, path, data)

    async def move(self, base: str, path: str, target: str) -> str:
        return await asyncio.to_thread(files.move, base, path, target)

    async def prepare(self, base: str, folders: Sequence[str], links: Mapping[str, str]) -> None:
        await asyncio.to_thread(files.prepare, base, folders, links)

    async def scan(self, base: str, patterns: Sequence[str], links: bool = True) -> list[Entry]:
        return await asyncio.to_thread(files.scan, base, patterns, links)

    async def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        return await in_daemon_thread(partial(function, *arguments))

    async def resolve(self, paths: Sequence[str], globs: Sequence[str]) -> dict[str, list[str]]:
        return await asyncio.to_thread(files.resolve, paths, globs)
