"""Gathers what the policy needs for one client, and applies it."""

import contextlib
import posixpath
from collections.abc import Sequence

from bot.approvals.calls import call_inquiry
from bot.approvals.paths import Scope, is_secret, touched_paths
from bot.approvals.policy import Ask, Verdict, judge, while_planning
from bot.approvals.rules import Rules
from bot.core.clients import Client
from bot.core.work import Inquiry, ToolCall
from bot.store.grants import GrantTable

_LARGEST_COMPARED = 2**18


class Judge:
    def __init__(
        self,
        client: Client,
        scope: Scope,
        workspace_denies: Sequence[str],
        run_allows: Sequence[str],
        grants: GrantTable,
    ) -> None:
        self._run_allows = run_allows
        self.client = client
        self._scope = scope
        self._workspace_denies = workspace_denies
        self._grants = grants

    async def verdict(self, call: ToolCall, rest_of_run: bool, read_only: bool) -> Verdict:
        settings = self.client.settings
        rules = {
            "allow": [*settings.allow, *self._run_allows],
            "ask": [*settings.ask],
            "deny": [*settings.deny, *self._workspace_denies],
        }
        for grant in await self._grants.of_client(self.client.name):
            rules[grant.effect].append(grant.rule)
        paths_used = touched_paths(call, self._scope)
        paths, globs = (
            [touched.path for touched in paths_used if touched.is_glob == wanted] for wanted in (False, True)
        )
        real = await self.client.host.resolve(paths, globs) if paths_used else {}
        verdict = judge(
            call, self._scope, Rules.parse(rules["allow"], rules["ask"], rules["deny"], rest_of_run), real
        )
        return while_planning(call, verdict, self._scope, real) if read_only else verdict

    async def inquiry(self, call: ToolCall, ask: Ask) -> Inquiry:
        present = b""
        path = await self.written_path(call)
        if call.tool == "Write" and path and not is_secret(path):
            with contextlib.suppress(OSError):  # Then the card shows all of the new content.
                present = await self.client.host.read(self.client.folder, path, _LARGEST_COMPARED)
        return call_inquiry(call, ask, self.client.name, self.client.folder, present.decode(errors="replace"))

    async def written_path(self, call: ToolCall) -> str | None:
        """What a file tool writes, relative to the client's folder. Empty outside it; None for other tools."""
        written = [touched.path for touched in touched_paths(call, self._scope) if touched.use == "write"]
        if not written:
            return None
        (path,) = (await self.client.host.resolve(written[-1:], []))[written[-1]]
        zone = self._scope.zone_of(path)
        return posixpath.relpath(path, zone.path) if zone and zone.access == "own" else ""
