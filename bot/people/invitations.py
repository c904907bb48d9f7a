"""One-time codes that admit a person, or join their accounts."""

import hashlib
import logging
import re
import secrets
from dataclasses import replace

from bot.core.clock import DAY, HOUR, MINUTE, Clock
from bot.core.messages import Account
from bot.core.text import shortened
from bot.people.access import Access
from bot.store.people import Code, PeopleTable
from bot.workspace.layout import slug

log = logging.getLogger(__name__)

LIFETIMES = {"member": DAY, "owner": HOUR, "link": 10 * MINUTE}
WRONG_CODES_AN_HOUR = 5
_REDEMPTION = re.compile(r"(?:/(?:start|join|link)\s+(\w+)|([0-9a-f]{16}))", re.I)


def code_digest(secret: str) -> str:
    return hashlib.sha256(secret.lower().encode()).hexdigest()


def code_in(message: str) -> str | None:
    found = _REDEMPTION.fullmatch(message.strip())
    return (found[1] or found[2]) if found else None


class Invitations:
    def __init__(self, people: PeopleTable, access: Access, clock: Clock) -> None:
        self._people = people
        self._access = access
        self._clock = clock

    async def issue(self, code: Code) -> str:
        secret = secrets.token_hex(8)
        await self._people.add_code(code_digest(secret), code, self._clock.now() + LIFETIMES[code.purpose])
        return secret

    async def redeem(self, account: Account, secret: str) -> Code | None:
        """Call it in a transaction."""
        if await self._people.wrong_codes(account, self._clock.now() - HOUR) >= WRONG_CODES_AN_HOUR:
            log.warning("%s:%s has tried too many codes", account.platform, account.id)
            return None
        code = await self._people.take_code(code_digest(secret))
        issuer = await self._access.person(code.person_id) if code else None
        if code is None or issuer is None or not (issuer.owner or code.purpose == "link"):
            await self._people.count_wrong_code(account)
            return None
        person_id = await self._people.enrol(replace(account, name=await self._unused_name(account.name)))
        if code.purpose == "owner":
            await self._people.make_owner(person_id)
        elif code.purpose == "member":
            await self._people.make_member(person_id, code.client)
        else:
            await self._people.merge(person_id, into=issuer.id)
        return code

    async def _unused_name(self, wanted: str) -> str:
        """Cards and the audit go by name, and a newcomer can call themselves anything."""
        taken = {slug(profile.name) for profile in await self._people.everyone()}
        base = shortened(wanted, 40) or "Someone"
        names = (base, *(f"{base} {number}" for number in range(2, len(taken) + 3)))
        return next(name for name in names if slug(name) not in taken)
