"""The bare SDK: Claude Code with no bridge, chat server, database or jail around it."""

import asyncio
import contextlib
import time

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, PermissionResultAllow

from bot.agent.launch import bundled_claude
from tests.benchmarks.rig import REST, scene


class Floor:
    def __init__(self, rig):
        self._rig = rig
        self.allowed_at = 0.0

    @contextlib.asynccontextmanager
    async def session(self):
        options = ClaudeAgentOptions(
            cli_path=bundled_claude(),
            cwd=self._rig.world.acme,
            system_prompt={"type": "preset", "preset": "claude_code"},
            setting_sources=[],
            permission_mode="default",
            include_partial_messages=True,
            can_use_tool=self._allow,
        )
        async with ClaudeSDKClient(options) as self._client:
            yield

    async def _allow(self, *_):
        await asyncio.sleep(REST)
        self.allowed_at = time.time()
        return PermissionResultAllow()

    async def ask(self, cue, word):
        """Returns when `word` first came."""
        await self._client.query(cue)
        return min([time.perf_counter() async for m in self._client.receive_response() if word in str(m)])

    async def turn(self, slow=False):
        began = time.perf_counter()
        seconds = await self.ask(*scene(self._rig.model, slow)) - began
        await asyncio.sleep(REST)
        return seconds

    async def cold_turn(self):
        began = time.perf_counter()
        async with self.session():
            return await self.ask(*scene(self._rig.model)) - began
