"""Requests to GitHub's REST API: the token, paging, rate limits and refusals."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import quote, urlencode

from driftgate.clients.http import HttpClient, HttpReply, retry_after
from driftgate.clients.retries import backoff
from driftgate.core.values import Json
from driftgate.github.api.errors import RUN_AGAIN, GitHubError, attempting, message_in, refusal
from driftgate.github.api.job import Access

T = TypeVar("T")

PAGE_SIZE = 100
TRIES = 4
_LONGEST_WAIT_S = 120
_TIMEOUT_S = 240
_SECONDARY_LIMIT_WAIT_S = 60
_NEXT_PAGE = re.compile(r'<([^>]+)>;\s*rel="next"')


@dataclass(frozen=True)
class Purpose:
    """What a request is for, as an error will say it."""

    action: str
    permission: str


class Rest:
    """Sends requests about one repository. Every request raises GitHubError."""

    def __init__(self, access: Access, http: HttpClient) -> None:
        self._access = access
        self._http = http

    def url(self, *segments: str | int, query: Mapping[str, str | int] | None = None) -> str:
        """Build a URL under this repository. A slash within a segment is data."""
        path = "/".join(quote(str(segment), safe="") for segment in segments)
        url = f"{self._access.api_url}/repos/{self._access.repository}/{path}".removesuffix("/")
        return f"{url}?{urlencode(query)}" if query else url

    def get(self, purpose: Purpose, url: str, read: Callable[[Json], T]) -> T:
        with attempting(purpose.action):
            return read(self.send(purpose, "GET", url).json())

    def find(self, purpose: Purpose, url: str, read: Callable[[Json], T]) -> T | None:
        """Get something that may not exist."""
        try:
            return self.get(purpose, url, read)
        except GitHubError as error:
            if error.status == 404:
                return None
            raise

    def pages(
        self,
        purpose: Purpose,
        *segments: str | int,
        read: Callable[[Json], T],
        query: Mapping[str, str | int] | None = None,
        under: str | None = None,
    ) -> Iterator[T]:
        """Yield every item of a listing. A page is fetched only when its items are asked for."""
        url = self.url(*segments, query={**(query or {}), "per_page": PAGE_SIZE})
        while True:
            with attempting(purpose.action):
                reply = self.send(purpose, "GET", url)
                items = [read(item) for item in (reply.json()[under] if under else reply.json())]
            yield from items
            link = _NEXT_PAGE.search(reply.headers.get("link", ""))
            if not link:
                return
            url = link[1]
            if not url.startswith(f"{self._access.api_url}/"):
                raise GitHubError(f"cannot {purpose.action}: the next page is on another server")

    def send(
        self,
        purpose: Purpose,
        method: str,
        url: str,
        body: Json = None,
        *,
        follow_redirects: bool = True,
        took_effect: Callable[[], bool] = lambda: False,
    ) -> HttpReply:
        """Send a request, waiting out rate limits and 5xx. A 5xx can follow a write that
        worked, so `took_effect` is asked before the request is sent again."""
        failures = refusals = 0
        done = False

        def wait_for(reply: HttpReply) -> float | None:
            nonlocal done, failures, refusals
            if (wait := self._rate_limit_wait(reply, refusals)) is not None:
                refusals += 1
            elif reply.status >= 500:
                done, failures = took_effect(), failures + 1
                asked = retry_after(reply)
                wait = backoff(failures, 0.5, 8) if asked is None else asked
            return None if done or wait is None or wait > _LONGEST_WAIT_S else wait

        with attempting(purpose.action):
            reply = self._http.request(
                method,
                url,
                headers=self._headers(),
                json=body,
                timeout_s=_TIMEOUT_S,
                tries=TRIES,
                follow_redirects=follow_redirects,
                wait_for=wait_for,
            )
        if reply.status >= 400 and not done:
            raise self._error(purpose, reply)
        return reply

    def _headers(self) -> dict[str, str]:
        headers = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
        if self._access.token:
            headers["Authorization"] = f"Bearer {self._access.token}"
        return headers

    def _rate_limit_wait(self, reply: HttpReply, earlier_refusals: int = 0) -> float | None:
        """Return the wait that GitHub's guide asks for, or None if this is no rate limit."""
        if reply.status not in (403, 429):
            return None
        if (asked := retry_after(reply)) is not None:
            return asked
        reset = reply.headers.get("x-ratelimit-reset", "")
        if reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            return max(int(reset) - time.time(), 0)
        if reply.status == 429 or "rate limit" in message_in(reply, self._access).lower():
            return _SECONDARY_LIMIT_WAIT_S * 2.0**earlier_refusals
        return None

    def _error(self, purpose: Purpose, reply: HttpReply) -> GitHubError:
        message = refusal(purpose.action, reply, self._access)
        wait = self._rate_limit_wait(reply)
        if wait is not None:
            fix = f"{RUN_AGAIN} when the rate limit ends, in about {wait // 60 + 1:.0f} min"
            return GitHubError(message, fix=fix, status=reply.status)
        # GitHub also answers 403 to a re-run of a run that is too old or still going.
        if reply.status == 403 and "workflow" not in message_in(reply, self._access).lower():
            fix = self._access.fix_for_missing(purpose.permission)
            return GitHubError(message, fix=fix, status=403, forbidden=True)
        if reply.status == 401:
            return GitHubError(message, fix=self._access.fix_for_bad_token(), status=401)
        return GitHubError(
            message, fix=RUN_AGAIN if reply.status >= 500 else None, status=reply.status
        )
