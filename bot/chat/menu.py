"""A platform's command menu: the built-ins, then the most used of the shared skills."""

import contextlib

from bot.automation.catalogue import Catalogue
from bot.chat.visit import Registry
from bot.core.channel import MenuEntry
from bot.core.errors import UserError
from bot.core.work import ROOT
from bot.store.skills import SkillCallTable, SkillUse
from bot.workspace.layout import Workspace

_SKILLS_SHOWN = 15


async def menu(
    registry: Registry, catalogue: Catalogue, workspace: Workspace, calls: SkillCallTable
) -> list[MenuEntry]:
    """Everyone sees the same menu, so no client's own skill is in it."""
    entries = [MenuEntry(d.name, d.summary, d.takes) for d, _ in registry.commands.values() if d.summary]
    used = await calls.counts(None)
    with contextlib.suppress(UserError, OSError):  # /skills says what is wrong.
        skills = [
            s for s in await catalogue.skills(workspace.client(ROOT)) if s.name not in registry.commands
        ]
        skills.sort(key=lambda skill: -used.get(skill.name, SkillUse()).calls)
        entries += [
            MenuEntry(s.name, s.description or "A skill", s.takes or "TEXT") for s in skills[:_SKILLS_SHOWN]
        ]
    return entries
