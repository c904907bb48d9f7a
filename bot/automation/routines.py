"""The routines that a workspace has, and whether an owner has enabled each as it now reads."""

import asyncio
import glob
import hashlib
import posixpath
import re
from dataclasses import dataclass

from bot.automation.catalogue import Catalogue
from bot.automation.routine_file import JOBS, Job, read_job
from bot.core.calendar import Calendar
from bot.core.errors import UserError
from bot.core.work import ROOT, Firing, Person
from bot.store.routines import Enabling
from bot.store.store import Store
from bot.workspace.documents import Document, Documents
from bot.workspace.instructions import scripts_named_in
from bot.workspace.layout import Client, Workspace, slug


@dataclass(frozen=True, slots=True)
class Routine:
    client: str
    file: Document
    job: Job | None
    problem: str
    companions: tuple[Document, ...]  # What it names, which the approval covers too.
    enabling: Enabling | None

    @property
    def key(self) -> str:
        return f"{self.client}/{self.file.stem}"

    @property
    def title(self) -> str:
        return self.job.firing.title if self.job else self.file.stem

    @property
    def fingerprint(self) -> str:
        contents = [self.key, *(file.content.replace("\r\n", "\n") for file in (self.file, *self.companions))]
        return hashlib.sha256(repr(contents).encode()).hexdigest()

    @property
    def is_approved(self) -> bool:
        return bool(
            self.job and self.job.active and self.enabling and self.enabling.fingerprint == self.fingerprint
        )

    @property
    def state(self) -> str:
        if self.job is None:
            return "broken"
        if self.is_approved:
            return "paused" if self.enabling and self.enabling.paused else "on"
        return "inactive" if not self.job.active else "edited" if self.enabling else "off"


class Routines:
    def __init__(
        self,
        workspace: Workspace,
        documents: Documents,
        catalogue: Catalogue,
        store: Store,
        calendar: Calendar,
    ) -> None:
        self._workspace = workspace
        self._documents = documents
        self._catalogue = catalogue
        self._store = store
        self._calendar = calendar

    async def of_client(self, name: str) -> list[Routine]:
        client = self._workspace.client(name)
        files = await self._documents.matching(client.host, client.folder, [f"{JOBS}/*.[mM][dD]"])
        enablings = await self._store.routines.all() if files else {}
        return [
            await self._read(client, file, enablings.get(f"{name}/{file.stem}"))
            for file in files
            if file.stem.casefold() != "readme"
        ]

    async def of_everyone(self, patience: float | None = None) -> tuple[list[Routine], dict[str, str]]:
        """Also why any client's could not be read."""
        problems = {}

        async def read(name: str) -> list[Routine]:
            try:
                return await asyncio.wait_for(self.of_client(name), patience)
            except (UserError, OSError) as error:
                problems[name] = (
                    getattr(error, "strerror", None) or str(error) or "its machine is slow to answer"
                )
                return []

        lists = await asyncio.gather(*map(read, self._workspace.names()))
        return [routine for found in lists for routine in found], problems

    async def get(self, key: str) -> Routine:
        client, _, stem = key.partition("/")
        for routine in await self.of_client(client) if client in self._workspace.names() else ():
            if routine.file.stem == stem.removesuffix(".md"):
                return routine
        raise UserError(f"{client} has no routine {JOBS}/{stem}.md.")

    async def _read(self, client: Client, file: Document, enabling: Enabling | None) -> Routine:
        try:
            job = read_job(file, client.name, self._calendar.timezone)
            if job.each_client and client.name != ROOT:
                raise UserError("each_client is for the root's routines")
            return Routine(client.name, file, job, "", await self._companions(client, job), enabling)
        except UserError as error:
            return Routine(client.name, file, None, str(error), (), enabling)

    async def _companions(self, client: Client, job: Job) -> tuple[Document, ...]:
        skills = [await self._catalogue.skill(client, job.skill)] if job.skill else []
        named = scripts_named_in(" ".join([job.firing.script, *job.terms.allow]))
        files = await self._documents.layered(client, [glob.escape(path) for path in named]) if named else []
        if job.system:
            if (system := await self._catalogue.system(client, job.system)) is None:
                raise UserError(f"there is no systems/{job.system}.md")
            files.append((await self._catalogue.system_files(client))[slug(job.system)])
            skills += [await self._catalogue.skill(client, step.skill) for step in system.steps if step.skill]
        # Its rules are approved for its skills as they now read.
        files += dict.fromkeys(skill.source for skill in skills if job.terms.allow)
        for file in files:
            if file.problem:
                raise UserError(f"{file.path} cannot be shown for approval: {file.problem}")
        return tuple(files)

    async def confirm(self, firing: Firing, client: Client) -> str:
        """Returns the script to run, unless something has changed since the firing was approved."""
        routine = await self.get(firing.routine)
        if not (routine.job and routine.is_approved and routine.fingerprint == firing.fingerprint):
            raise UserError("the routine has changed since. See /routines.")
        files = await self._companions(client, routine.job)
        for file in files:
            if not any((file.path, file.content) == (seen.path, seen.content) for seen in routine.companions):
                raise UserError(f"{client.name} has a {file.path} of its own, which was not approved.")
        script, up = firing.script, posixpath.relpath(client.workspace, client.folder)
        if re.search(r"\bcd\s", script):
            return script  # It finds its own way.
        for path in {file.path for file in files} - {f.path for f in files if f.folder == client.folder}:
            # Only the root has it.
            script = re.sub(rf"(?<![\w./])(?=(?:\./)?{re.escape(path)})", f"{up}/", script)
        return script

    async def enable(self, routine: Routine, person: Person) -> None:
        if routine.job is None:
            raise UserError(f"{routine.file.path} cannot be read: {routine.problem}")
        if not routine.job.active:
            raise UserError(f"{routine.file.path} says `active: false`. Change that first.")
        async with self._store.transaction():
            await self._store.routines.enable(routine.key, routine.fingerprint, person.id)
            await self._store.audit.add(
                client=routine.client,
                who=person.name,
                what=routine.file.path,
                decision="enabled",
                rule="routine",
            )
