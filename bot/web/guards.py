"""Who may reach the dashboard. The jail shares the network, so being on loopback proves nothing."""

import hashlib
import hmac

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from bot.accounts.connectors import CALLBACKS
from bot.accounts.key_requests import KEY_PAGES

WEBHOOKS = "/hooks/"
BY_THEIR_ADDRESS = (KEY_PAGES, CALLBACKS, "/outside.css")  # Whoever has the address may open it.
_LOOPBACK = {"127.0.0.1", "localhost", "[::1]"}
_SIGNED_IN_FOR = 30 * 24 * 3600
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # With no-referrer, browsers send `Origin: null`.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_same(given: str, secret: str) -> bool:
    return bool(secret) and hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def bearer(request: web.Request) -> str:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    return token.strip() if scheme.casefold() == "bearer" else ""


def unauthorised(advice: str) -> web.HTTPUnauthorized:
    return web.HTTPUnauthorized(text=advice, headers={"WWW-Authenticate": "Bearer"})


def guard(token: str, public_url: str) -> Middleware:
    # Browsers share cookies between ports, so two dashboards need two names.
    cookie = f"farhand-{hmac.new(token.encode(), b'name', hashlib.sha256).hexdigest()[:8]}"
    session = hmac.new(token.encode(), b"session", hashlib.sha256).hexdigest()

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path.startswith(WEBHOOKS):  # It has a token of its own, and may come through a proxy.
            return await handler(request)
        host = request.headers.get("Host", "")
        name, _, port = host.rpartition(":")
        # Any port will do, since a tunnel may end at another.
        if (name if port.isdigit() else host) not in _LOOPBACK and host.lower() != public_url.partition(
            "://"
        )[2]:
            raise web.HTTPForbidden(
                text="The dashboard answers only as 127.0.0.1, localhost or web.public_url."
            )
        if request.path.startswith(BY_THEIR_ADDRESS):
            return await handler(request)
        if request.method == "GET" and is_same(request.query.get("token", ""), token):
            signed_in = web.Response(status=303, headers={"Location": "/"})
            signed_in.set_cookie(cookie, session, max_age=_SIGNED_IN_FOR, httponly=True, samesite="Lax")
            return signed_in
        if not is_same(bearer(request), token) and not is_same(request.cookies.get(cookie, ""), session):
            raise unauthorised("Open the link that `farhand dashboard` prints.")
        if request.method not in ("GET", "HEAD") and request.headers.get("Origin") != f"http://{host}":
            raise web.HTTPForbidden(text="A change must come from the dashboard's own page.")
        return await handler(request)

    return check


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
