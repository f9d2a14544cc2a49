"""The dashboard's files. They hold no data, so they need no key."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import FileResponse, RedirectResponse

_FOLDER = Path(__file__).with_name("static")
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


def is_static(path: str) -> bool:
    return path == "/ui" or (path.startswith("/ui/") and not path.startswith("/ui/api/"))


def page(status: int = 200, name: str = "page.html") -> Response:
    path = _FOLDER / name
    return FileResponse(path, status, _HEADERS, _MEDIA_TYPES[path.suffix])


def router() -> APIRouter:
    """Pages use relative addresses, so that they work under any prefix."""
    routes = APIRouter(include_in_schema=False)
    names = {path.name for path in _FOLDER.iterdir() if path.suffix in _MEDIA_TYPES and path.suffix != ".html"}

    @routes.get("/ui")
    @routes.get("/docs")
    async def shell() -> Response:
        return page()

    @routes.get("/ui/")
    async def without_slash() -> Response:
        return RedirectResponse("../ui")

    @routes.get("/ui/{name}")
    async def file(name: str) -> Response:
        if name not in names:
            raise HTTPException(404)
        return page(name=name)

    return routes
