"""The clients that there are: the folders under `clients/`, and those on other machines."""

import re
from typing import TYPE_CHECKING

from bot.core.clients import Client
from bot.core.errors import UserError
from bot.core.host import Host, is_utf8
from bot.core.work import ROOT
from bot.hosts.address import SshAddress, remote_clients
from bot.settings import Settings
from bot.workspace.layout import copy_starter, slug

if TYPE_CHECKING:
    from bot.hosts.ssh.host import SshHost

_LONGEST_NAME = 40


class ClientFolders:
    def __init__(self, settings: Settings, host: Host) -> None:
        self.folder = settings.workspace_folder()
        self._settings = settings
        self._host = host
        self._remote_hosts: dict[SshAddress, SshHost] = {}

    def names(self) -> list[str]:
        folders = {
            path.name for path in self.folder.glob("clients/[!._]*") if path.is_dir() and is_utf8(path.name)
        }
        folders.update(remote_clients(self._settings.home))
        return [ROOT, *sorted((name for name in folders if name.casefold() != ROOT), key=str.casefold)]

    def find(self, typed: str) -> str | None:
        """The client that a person means, whatever their case, spaces and quotes."""
        names = self.names()
        if typed in names:
            return typed
        alike = [name for name in names if slug(name) == slug(typed)]
        if len(alike) > 1:
            raise UserError(f"“{typed}” could be {' or '.join(alike)}. Type the name exactly.")
        return alike[0] if alike else None

    def named(self, typed: str) -> Client:
        if name := self.find(typed):
            return self.client(name)
        raise UserError(f"There is no client called {typed}. `farhand client add NAME` makes one.")

    def _host_at(self, address: SshAddress) -> Host:
        from bot.hosts.ssh.host import SshHost

        if address not in self._remote_hosts:
            self._remote_hosts[address] = SshHost(address)
        return self._remote_hosts[address]

    async def close(self) -> None:
        for host in self._remote_hosts.values():
            await host.close()

    def client(self, name: str) -> Client:
        if remote := remote_clients(self._settings.home).get(name):
            host, settings = self._host_at(remote.address), self._settings.for_client(name)
            return Client(name, remote.folder, remote.workspace, remote.state, host, settings, remote.claude)
        folder = self.folder if name == ROOT else self.folder / "clients" / name
        if not folder.is_dir():
            raise UserError(
                f"The folder of {name} is missing from the workspace. Put it back, or use /client."
            )
        state = self._settings.home / "clients" / name
        return Client(
            name, str(folder), str(self.folder), str(state), self._host, self._settings.for_client(name)
        )

    def new_name(self, typed: str) -> str:
        name = slug(typed)
        if not 0 < len(name) <= _LONGEST_NAME or re.search(r"[/\\]", typed) or name in (ROOT, "add"):
            raise UserError(
                f"A client's name is 1 to {_LONGEST_NAME} letters, digits and hyphens, and is not “root” or “add”."
            )
        if existing := self.find(typed):
            raise UserError(f"There is already a client called {existing}.")
        return name

    def add(self, typed: str) -> str:
        name = self.new_name(typed)
        copy_starter("client", self.folder / "clients" / name, {"{client}": name})
        return name
