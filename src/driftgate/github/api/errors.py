"""Turns what goes wrong with GitHub's services into a GitHubError that is safe to show."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from driftgate.clients.http import HttpError, HttpReply
from driftgate.core.diagnostics import Diagnostic, NoVerdict
from driftgate.core.redaction import REDACTED
from driftgate.github.api.job import Access

RUN_AGAIN = "re-run the job"
_MAX_MESSAGE = 300
_QUERY = re.compile(r"\?\S*=\S*|\bsig=\S+")


class GitHubError(NoVerdict):
    """A failed request. With no `status` there was no reply; `forbidden` means never retry."""

    def __init__(
        self,
        message: str,
        *,
        fix: str | None = None,
        status: int | None = None,
        forbidden: bool = False,
    ) -> None:
        super().__init__(Diagnostic(message, fix=fix))
        self.status = status
        self.forbidden = forbidden

    @property
    def is_outage(self) -> bool:
        """Whether the service failed, as opposed to refusing."""
        return self.diagnostics[0].fix == RUN_AGAIN


@contextmanager
def attempting(action: str) -> Iterator[None]:
    """Turn a failed request or an odd reply into a GitHubError. `action` completes "cannot ..."."""
    try:
        yield
    except HttpError as error:
        raise GitHubError(f"cannot {action}: {error}", fix=RUN_AGAIN) from None
    except (LookupError, TypeError, ValueError, AttributeError):
        message = f"cannot {action}: GitHub's reply does not have the expected form"
        raise GitHubError(message, fix=RUN_AGAIN) from None


def message_in(reply: HttpReply, access: Access) -> str:
    """Return the service's own explanation, without tokens or the query of a signed URL."""
    try:
        body = reply.json()
        message = str(body.get("message") or body.get("msg") or "")
    except (ValueError, AttributeError):
        return ""
    for token in filter(None, access.secrets):
        message = message.replace(token, REDACTED)
    return " ".join(_QUERY.sub("", message).split())[:_MAX_MESSAGE]


def refusal(action: str, reply: HttpReply, access: Access) -> str:
    """Word a reply that refused a request."""
    status = "GitHub refused" if reply.ok else f"GitHub answered {reply.status}"
    message = message_in(reply, access)
    return f"cannot {action}: {status}" + (f" ({message})" if message else "")
