"""A gateway and REST server that refuses what Discord refuses."""

import contextlib
import itertools
import json
import re
from collections import defaultdict
from datetime import UTC, datetime

from aiohttp import WSMsgType, web

from tests.fakes.chat import Chat, Said
from tests.fakes.waiting import until

TOKEN = "discord-token-for-tests"
ME = {"id": "900", "username": "farhand", "discriminator": "0", "avatar": None, "bot": True}
GUILD = 500
DM_OFFSET = 10**6
EPOCH = 1420070400


class Refused(Exception):
    def __init__(self, status, code, message, **extra):
        self.status, self.body = status, {"code": code, "message": message, **extra}


def too_many(seconds):
    return Refused(429, 0, "You are being rate limited.", retry_after=seconds, **{"global": False})


class Discord:
    name = "discord"

    def __init__(self, clock):
        self.clock = clock
        self.said, self.calls, self.refusals, self.commands = [], [], [], []
        self.channels, self.files, self.responses, self.notices = {}, {}, {}, {}
        self.history = defaultdict(list)
        self.has_intent = True
        self.interfere = lambda method, path, body: None
        self.socket = None
        self._counter, self._times, self._nonces, self._opened = itertools.count(1), defaultdict(list), {}, {}
        for number in (1, 2, 3):
            self._add_channel(GUILD + number, name=f"group{number}")

    @contextlib.asynccontextmanager
    async def serving(self):
        app = web.Application(client_max_size=25 * 2**20)
        app.router.add_get("/gateway", self._gateway)
        app.router.add_get("/cdn/{id}", self._download)
        app.router.add_route("*", "/api/v10/{path:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        try:
            yield self
        finally:
            await runner.cleanup()

    def settings(self, owners):
        return {
            "FARHAND_DISCORD__TOKEN": TOKEN,
            "FARHAND_DISCORD__API_URL": f"{self.url}/api/v10",
            "FARHAND_DISCORD__GATEWAY_URL": f"{self.url.replace('http', 'ws')}/gateway",
            "FARHAND_DISCORD__OWNERS": owners,
        }

    async def connected(self):
        await until(lambda: self.socket is not None and not self.socket.closed, "the gateway")

    def private(self, user):
        return Chat(self, user, user + DM_OFFSET)

    def group(self, user, number=1):
        return Chat(self, user, GUILD + number)

    def shows(self, chat, message):
        """A channel's view includes its threads."""
        return message.chat == chat.chat and chat.thread in (None, message.thread)

    async def thread_by_hand(self, chat, from_message=None):
        thread = self._add_channel(
            int(from_message["id"]) if from_message else self._id(), "by hand", chat.chat
        )
        thread["owner_id"] = str(chat.user)
        await self._dispatch("THREAD_CREATE", thread)
        return Chat(self, chat.user, chat.chat, int(thread["id"]))

    async def edit(self, sent, text):
        sent |= {"content": text, "edited_timestamp": self._stamp()}
        await self._dispatch("MESSAGE_UPDATE", sent)

    async def forward(self, chat, text, **fields):
        blank = dict.fromkeys(("attachments", "embeds", "mentions", "mention_roles"), ())
        snapshot = (
            blank
            | {"type": 0, "content": text, "timestamp": self._stamp(), "edited_timestamp": None}
            | fields
        )
        reference = {"type": 1, "message_id": str(self._id()), "channel_id": str(GUILD + 3)}
        return await self.deliver(
            chat, "", message_snapshots=[{"message": snapshot}], message_reference=reference
        )

    async def deliver(
        self, chat, text, reply_to=None, file=None, photo=None, voice=None, mention=False, **fields
    ):
        is_own = isinstance(reply_to, dict)  # What `say` returned.
        where = chat.thread or (reply_to and not is_own and reply_to.thread) or chat.chat
        sent = [file] * bool(file) + [("photo.jpg", photo)] * bool(photo)
        attachments = [self.upload(*pair) for pair in sent]
        if voice:
            attachments = [self.upload("voice-message.ogg", voice) | {"duration_secs": 3, "waveform": "AA=="}]
        if reply_to:
            replied = (
                reply_to if is_own else next(m for m in self.history[where] if m["id"] == str(reply_to.id))
            )
            fields |= {"type": 19, "referenced_message": replied}
            fields["message_reference"] = {"message_id": replied["id"], "channel_id": str(where)}
        content = f"<@{ME['id']}> {text}" if mention else text
        message = self._message(where, _user(chat.user), content, attachments=attachments) | fields
        self.history[where].append(message)
        await self._dispatch("MESSAGE_CREATE", message)
        return message

    async def start_typing(self, chat):
        """Only a bot that asked for these events gets them."""
        is_direct = "guild_id" not in self._channel(chat.chat)
        if self._intents & 1 << (14 if is_direct else 11):
            where = {"channel_id": str(chat.thread or chat.chat)}
            where |= {} if is_direct else {"guild_id": self._channel(chat.chat)["guild_id"]}
            await self._dispatch(
                "TYPING_START", where | {"user_id": str(chat.user), "timestamp": 1_800_000_000}
            )

    def upload(self, name, data):
        self.files[number := str(self._id())] = data
        url = f"{self.url}/cdn/{number}?ex={self.clock.now() + 3600:.0f}"
        return {"id": number, "filename": name, "size": len(data), "url": url, "proxy_url": url}

    async def interact(self, chat, kind, data, message=None):
        """Returns the interaction's token, once it has had its first response."""
        await self.connected()
        token = str(self._id())
        where = (message and message.thread) or chat.thread or chat.chat
        member = {"user": _user(chat.user), "roles": [], "flags": 0, "permissions": "0"}
        who = (
            {"guild_id": str(GUILD), "member": member}
            if where in self.channels
            else {"user": _user(chat.user)}
        )
        self._opened[token] = self.clock.now()
        payload = {
            "id": token,
            "token": token,
            "application_id": ME["id"],
            "type": kind,
            "version": 1,
            "data": data,
        }
        payload |= {
            "channel": self._channel(where),
            "channel_id": str(where),
            "attachment_size_limit": 10 * 2**20,
        }
        if message:
            payload["message"] = self._message(where, ME, "") | {"id": str(message.id)}
        await self._dispatch("INTERACTION_CREATE", payload | who)
        await until(lambda: token in self.responses, "the interaction's first response")
        return token

    async def press(self, chat, message, data, typed=None):
        token = await self.interact(chat, 3, {"custom_id": data, "component_type": 2}, message)
        if box := self.responses[token].get("data"):
            row = {"type": 1, "components": [{"type": 4, "custom_id": "text", "value": typed}]}
            token = await self.interact(
                chat, 5, {"custom_id": box["custom_id"], "components": [row]}, message
            )
        return token

    async def slash(self, chat, name, typed="", kind=2):
        await until(lambda: any(command["name"] == name for command in self.commands), f"/{name}")
        options = [{"name": "text", "type": 3, "value": typed, "focused": kind == 4}] * bool(typed)
        token = await self.interact(chat, kind, {"id": "1", "name": name, "type": 1, "options": options})
        return self.responses[token]

    def _id(self):
        return (int((self.clock.now() - EPOCH) * 1000) << 22) + next(self._counter)

    def _stamp(self):
        return datetime.fromtimestamp(self.clock.now(), UTC).isoformat()

    def _add_channel(self, number, name, parent=None, **extra):
        channel = {"id": str(number), "guild_id": str(GUILD), "name": name, "type": 0, "position": 0, **extra}
        if parent:
            state = {"archived": False, "auto_archive_duration": 60, "archive_timestamp": self._stamp()}
            channel |= {"type": 11, "parent_id": str(parent), "owner_id": ME["id"], "thread_metadata": state}
            channel |= {"message_count": 0, "member_count": 1}
        self.channels[number] = channel
        return channel

    def _channel(self, number):
        if DM_OFFSET < number < 2 * DM_OFFSET:
            return {"id": str(number), "type": 1, "recipients": [_user(number - DM_OFFSET)]}
        if number not in self.channels:
            raise Refused(404, 10003, "Unknown Channel")
        last = self.history[number][-1]["id"] if self.history[number] else None
        return self.channels[number] | {"last_message_id": last}

    def _message(self, where, author, content, **fields):
        blank = dict.fromkeys(("attachments", "embeds", "mentions", "mention_roles"), ())
        blank |= {
            "type": 0,
            "tts": False,
            "pinned": False,
            "mention_everyone": False,
            "edited_timestamp": None,
        }
        blank |= {"guild_id": str(GUILD)} if where in self.channels else {}
        own = {"id": str(self._id()), "channel_id": str(where), "author": author, "content": content}
        return blank | own | {"timestamp": self._stamp()} | fields

    async def _dispatch(self, event, data):
        if self.socket is not None:
            with contextlib.suppress(ConnectionError):
                await self.socket.send_json({"op": 0, "t": event, "s": next(self._counter), "d": data})

    async def _gateway(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41250}})
        try:
            async for frame in socket:
                operation = frame.json()["op"] if frame.type == WSMsgType.TEXT else None
                if operation == 1:
                    await socket.send_json({"op": 11})
                elif operation == 6:
                    await socket.send_json({"op": 9, "d": False})
                elif operation == 2 and not self.has_intent:
                    await socket.close(code=4014)
                elif operation == 2:
                    self.socket, self._intents = socket, frame.json()["d"]["intents"]
                    await self._greet(str(request.url))
        finally:
            self.socket = None if self.socket is socket else self.socket
        return socket

    async def _greet(self, url):
        session = {"session_id": "1", "resume_gateway_url": url, "application": {"id": ME["id"], "flags": 0}}
        await self._dispatch(
            "READY", {"user": ME, "guilds": [{"id": str(GUILD), "unavailable": True}], **session}
        )
        every = [self._channel(number) for number in self.channels]
        guild = {"id": str(GUILD), "name": "Agency", "member_count": 1, "unavailable": False}
        guild["channels"] = [c for c in every if c["type"] == 0]
        guild["threads"] = [c for c in every if c["type"] == 11 and not c["thread_metadata"]["archived"]]
        guild["roles"] = [{"id": str(GUILD), "name": "@everyone", "permissions": str(2**10 + 2**16)}]
        guild["members"] = [{"user": ME, "roles": [], "flags": 0}]
        await self._dispatch("GUILD_CREATE", guild)

    async def _download(self, request):
        expired = float(request.query["ex"]) < self.clock.now()
        return (
            web.Response(status=404) if expired else web.Response(body=self.files[request.match_info["id"]])
        )

    async def _handle(self, request):
        path = request.match_info["path"]
        if request.content_type == "multipart/form-data":
            form = await request.post()
            body = json.loads(form["payload_json"])
            body["file"] = (form["files[0]"].filename, form["files[0]"].file.read())
        else:
            body = await request.json() if request.can_read_body else dict(request.query)
        self.calls.append((request.method, path, body))
        limits = {}
        try:
            if request.headers.get("Authorization") != f"Bot {TOKEN}" and not path.startswith(
                ("interac", "webh")
            ):
                raise Refused(401, 0, "401: Unauthorized")
            self.interfere(request.method, path, body)
            name = "_".join([request.method.lower(), *re.findall(r"[a-z]+", path)])
            if request.method == "POST" and name.endswith(("threads", "guilds_channels")):
                limits = self._spend_from_window(path.split("/")[1], name)
            status, result = 200, getattr(self, name)(body, *map(int, re.findall(r"\b\d+\b", path)))
            if name.endswith(("threads", "guilds_channels")) and request.method == "POST":
                await self._dispatch("THREAD_CREATE" if "threads" in name else "CHANNEL_CREATE", result)
        except Refused as no:
            self.refusals.append((path, no.body["message"]))
            status, result = no.status, no.body
        headers = {"Content-Type": "application/json", "Via": "1.1 google", **limits}
        return web.Response(status=status, body=json.dumps(result).encode(), headers=headers)

    def _spend_from_window(self, *bucket):
        """Threads and channels are limited to 50 in five minutes."""
        now = self.clock.now()
        self._times[bucket] = recent = [at for at in self._times[bucket] if at > now - 300]
        if len(recent) >= 50:
            raise too_many(recent[0] + 300 - now)
        recent.append(now)
        window = {
            "Limit": 50,
            "Remaining": 50 - len(recent),
            "Reset-After": recent[0] + 300 - now,
            "Bucket": bucket[1],
        }
        return {f"X-RateLimit-{name}": str(value) for name, value in window.items()}

    def get_users(self, body, number):
        return _user(number)

    def get_users_me(self, body):
        return ME

    def get_oauth_applications_me(self, body):
        about = {"name": "Farhand", "description": "", "icon": None, "verify_key": "", "owner": _user(1)}
        flags = self.has_intent << 19
        return {"id": ME["id"], "bot_public": False, "bot_require_code_grant": False, "flags": flags, **about}

    def put_applications_commands(self, body, application):
        if len(body) > 100 or not all(
            re.fullmatch("[a-z0-9_-]{1,32}", c["name"]) and 0 < len(c["description"]) <= 100 for c in body
        ):
            raise Refused(400, 50035, "Invalid Form Body")
        self.commands = body
        return body

    def post_users_me_channels(self, body):
        return self._channel(int(body["recipient_id"]) + DM_OFFSET)

    def get_channels(self, body, number):
        return self._channel(number)

    def post_channels_typing(self, body, number):
        return {}

    def get_guilds_channels(self, body, guild):
        return [channel for channel in self.channels.values() if channel["type"] == 0]

    def post_guilds_channels(self, body, guild):
        return self._add_channel(
            self._id(), body["name"], permission_overwrites=body["permission_overwrites"]
        )

    def post_channels_messages_threads(self, body, number, message):
        if message in self.channels:
            raise Refused(400, 160004, "A thread has already been created for this message")
        if not 0 < len(body["name"]) <= 100:
            raise Refused(400, 50035, "Invalid Form Body")
        return self._add_channel(message, body["name"], parent=number)

    def post_channels_threads(self, body, number):
        return self.post_channels_messages_threads(body, number, self._id())

    def get_channels_threads_archived_public(self, body, number):
        threads = [c for c in self.channels.values() if c.get("parent_id") == str(number)]
        return {
            "threads": [c for c in threads if c["thread_metadata"]["archived"]],
            "members": [],
            "has_more": False,
        }

    def get_channels_messages(self, body, number, message=None):
        self._channel(number)
        stored = [{key: value for key, value in m.items() if key != "guild_id"} for m in self.history[number]]
        if message:
            if not (found := next((m for m in stored if m["id"] == str(message)), None)):
                raise Refused(404, 10008, "Unknown Message")
            return found | {"attachments": [a | self._fresh(a) for a in found["attachments"]]}
        return [m for m in stored if int(m["id"]) > int(body["after"])][: int(body["limit"])][::-1]

    def _fresh(self, attachment):
        return {"url": f"{self.url}/cdn/{attachment['id']}?ex={self.clock.now() + 3600:.0f}"}

    def _checked(self, body, number):
        channel, now = self._channel(number), self.clock.now()
        if len(recent := [at for at in self._times[number] if at > now - 5]) >= 5:
            raise too_many(recent[0] + 5 - now)
        self._times[number].append(now)
        content, rows = body.get("content") or "", [row["components"] for row in body.get("components") or ()]
        buttons = {button["label"]: button["custom_id"] for row in rows for button in row}
        if not content.strip() and "file" not in body:
            raise Refused(400, 50006, "Cannot send an empty message")
        if len(body.get("file", ("", b""))[1]) > 10 * 2**20:
            raise Refused(413, 40005, "Request entity too large")
        if (
            len(content) > 2000
            or len(str(body.get("nonce", ""))) > 25
            or max(len(rows), *map(len, rows), 0) > 5
            or len(set(buttons.values())) < len(buttons)
            or any(len(label) > 80 or len(key) > 100 for label, key in buttons.items())
        ):
            raise Refused(400, 50035, "Invalid Form Body")
        return channel, content, buttons

    def post_channels_messages(self, body, number):
        channel, content, buttons = self._checked(body, number)
        if body.get("enforce_nonce") and body["nonce"] in self._nonces:
            return self._nonces[body["nonce"]]
        message = self._nonces[body["nonce"]] = self._message(number, ME, content)
        self.history[number].append(message)
        chat, thread = (int(channel["parent_id"]), number) if channel["type"] == 11 else (number, None)
        self.said.append(
            Said(int(message["id"]), chat, thread, _shown(content), buttons, body.get("file"), body)
        )
        return message

    def _find(self, message):
        if found := next((said for said in self.said if said.id == message and not said.deleted), None):
            return found
        raise Refused(404, 10008, "Unknown Message")

    def patch_channels_messages(self, body, number, message):
        said = self._find(message)
        _, content, said.buttons = self._checked(body, number)
        said.text, said.raw = _shown(content), body
        return self._message(number, ME, content) | {"id": str(message)}

    def delete_channels_messages(self, body, number, message):
        self._find(message).deleted = True
        return {}

    def post_interactions_callback(self, body, number, token):
        if str(token) in self.responses:
            raise Refused(400, 40060, "Interaction has already been acknowledged.")
        if self.clock.now() - self._opened[str(token)] > 3:
            raise Refused(404, 10062, "Unknown interaction")
        self.responses[str(token)] = body
        return {"interaction": {"id": str(number), "type": 2}}

    def post_webhooks(self, body, application, token):
        assert body["flags"] & 64, "a notice is for one person's eyes"
        self.notices[str(token)] = _shown(body["content"])
        return self._message(GUILD + 1, ME, body["content"])

    def delete_webhooks_messages_original(self, body, application, token):
        return {}


def _user(number):
    return {"id": str(number), "username": f"User{number}", "discriminator": "0", "avatar": None}


def _shown(content):
    """What a reader sees of the Markdown."""
    marks = r"```\w*\n(.*?)\n```|`` (.*?) ``|`([^`]*)`|\\(\W|_)|\*+|~~"
    return re.sub(marks, lambda found: "".join(filter(None, found.groups())), content, flags=re.S).replace(
        "\u200b", ""
    )
