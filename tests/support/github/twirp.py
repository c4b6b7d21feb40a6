"""What the cache service and the artifact service have in common."""

from tests.support.github.server import Refusal

_STATUSES = {
    "invalid_argument": 400,
    "unauthenticated": 401,
    "permission_denied": 403,
    "not_found": 404,
    "bad_route": 404,
    "already_exists": 409,
}


def refuse(code, message):
    return Refusal(_STATUSES[code], {"code": code, "msg": message})


def serve(hub, service, methods):
    """Each method gets the calling job and the request's JSON."""

    def handle(request, method):
        job = next((job for job in hub.jobs if job.runtime_token == request.bearer), None)
        if job is None or job.finished:
            raise refuse("unauthenticated", "invalid runtime token")
        if method not in methods or request.headers.get_content_type() != "application/json":
            raise refuse("bad_route", f"no JSON method {method}")
        try:
            return methods[method](job, request.json)
        except KeyError as missing:
            raise refuse("invalid_argument", f"{missing} is required") from None

    hub.server.route(rf"POST /twirp/github\.actions\.results\.api\.v1\.{service}/(\w+)", handle)
