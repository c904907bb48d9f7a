"""Keeps keys and tokens out of everything that leaves the bot."""

import re
from collections.abc import Iterable

MASK = "[hidden]"
_SHORTEST_SECRET = 8
_PREFIXES = r"(?:sk-|sk_live_|rk_live_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AKIA|AIza|eyJ)"
# No pattern matches a character that means something to a shell, so masking hides no part of a command.
_KEY = re.compile(
    rf"(?<![A-Za-z0-9]){_PREFIXES}[\w-]{{16,}}(?:\.[\w-]{{16,}})*"
    r"|(?<!\d)\d{6,12}:[\w-]{30,}"  # Telegram
    r"|(?<![\w-])[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}",  # Discord
    re.ASCII,
)
_KEY_SO_FAR = re.compile(rf"(?<![A-Za-z0-9])(?:{_PREFIXES}|\d{{6,12}}:|[MNO][\w-]{{23}})[\w.-]*\Z", re.ASCII)
_PRIVATE_KEY = re.compile(r"(?<=PRIVATE KEY-----\n)(?:[A-Za-z0-9+/=]{64,76}\n)*[A-Za-z0-9+/=]+$", re.M)


class Secrets:
    def __init__(self, known: Iterable[str] = ()) -> None:
        self._known: list[str] = []
        self.learn(known)

    def learn(self, secrets: Iterable[str]) -> None:
        usable = {secret for secret in secrets if len(secret) >= _SHORTEST_SECRET}
        self._known = sorted(usable.union(self._known), key=len, reverse=True)

    def mask(self, content: str) -> str:
        for secret in self._known:
            content = content.replace(secret, MASK)
        masked = _PRIVATE_KEY.sub(MASK, _KEY.sub(MASK, content))
        # JSON can carry half a surrogate pair, which nothing further on could encode.
        return masked.encode(errors="replace").decode()

    def mask_unfinished(self, content: str) -> str:
        """Masks text that is still being written, holding back an ending that may become a key."""
        content = self.mask(_KEY_SO_FAR.sub("", content))
        for secret in self._known:
            for length in range(len(secret) - 1, 3, -1):
                if content.endswith(secret[:length]):
                    return content[:-length]
        return content
