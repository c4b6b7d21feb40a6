"""The part of the REST API that driftgate and the official artifact package call."""

import base64
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from tests.support.github import payloads
from tests.support.github.payloads import BOT, FORK_OWNER, OWNER, REPOSITORY
from tests.support.github.server import Refusal, Reply

MAX_COMMENT = 65_536
_LEVELS = ("none", "read", "write")
_PERMISSION_OF_ROLE = {"maintain": "write", "triage": "read"}
_REACTIONS = ("+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes")


class Rest:
    def __init__(self, hub):
        self._hub = hub
        # Each permission is the one in GitHub's "Permissions required for GitHub Apps", whose data
        # is src/github-apps/data/*/server-to-server-permissions.json in github/docs. A GET needs
        # `read` and any other method `write`. None is `metadata`, which every token has.
        for method, path, permission, handler in [
            ("GET", "?", None, lambda request: payloads.repository()),
            ("GET", "commits", "contents", self._commits),
            ("GET", r"compare/(.+)\.\.\.(.+)", "contents", self._compare),
            ("GET", "git/matching-refs/(.*)", "contents", self._refs),
            ("GET", "contents/(.+)", "contents", self._contents),
            ("GET", "labels/([^/]+)", "pull-requests", self._label),
            # The reference also lists `pull-requests`; actions/labeler's README has what holds.
            ("POST", "labels", "issues", self._create_label),
            ("PATCH", "labels/([^/]+)", "issues", self._edit_label),
            ("GET", "collaborators/([^/]+)/permission", None, self._access),
            ("GET", "pulls", "pull-requests", self._pulls),
            ("GET", r"pulls/(\d+)", "pull-requests", self._pull),
            ("GET", r"issues/(\d+)/comments", "pull-requests", self._comments),
            ("POST", r"issues/(\d+)/comments", "pull-requests", self._post_comment),
            ("PATCH", r"issues/comments/(\d+)", "pull-requests", self._edit_comment),
            ("POST", r"issues/comments/(\d+)/reactions", "issues", self._react),
            ("GET", "actions/runs", "actions", self._runs),
            ("GET", r"actions/runs/(\d+)", "actions", self._run),
            ("POST", r"actions/runs/(\d+)/rerun", "actions", self._rerun),
            ("POST", "actions/workflows/([^/]+)/dispatches", "actions", self._dispatch),
            ("GET", r"actions/runs/(\d+)/artifacts", "actions", self._artifacts),
            ("GET", "actions/artifacts", "actions", self._artifacts),
            ("GET", r"actions/artifacts/(\d+)/zip", "actions", self._download),
            ("GET", "actions/caches", "actions", self._caches),
        ]:
            pattern = f"{method} /api/repos/{REPOSITORY}/{path}"
            hub.server.route(pattern, self._guarded(permission, handler))
        hub.server.route("POST /api/graphql", self._guarded(None, self._viewer))

    def _guarded(self, permission, handler):
        def handle(request, *groups):
            tokens = {job.token: job.permissions for job in self._hub.jobs if not job.finished}
            if (permissions := (tokens | self._hub.user_tokens).get(request.bearer)) is None:
                raise _refuse(401, "Bad credentials")
            needed = "read" if request.method == "GET" else "write"
            granted = permissions.get(permission, "none")
            if permission and _LEVELS.index(granted) < _LEVELS.index(needed):
                raise _refuse(403, "Resource not accessible by integration")
            return handler(request, *groups)

        return handle

    def _page(self, request, items, under=None):
        size = min(int(request.query.get("per_page", 30)), 100)
        page = int(request.query.get("page", 1))
        headers = {}
        if page * size < len(items):
            query = urlencode({**request.query, "page": page + 1})
            headers["Link"] = f'<{self._hub.server.url}{request.path}?{query}>; rel="next"'
        shown = items[(page - 1) * size : page * size]
        return Reply(200, {"total_count": len(items), under: shown} if under else shown, headers)

    def _viewer(self, request):
        assert "viewer" in request.json["query"]
        return {"data": {"viewer": {"login": BOT}}}

    def _commit_named(self, name):
        return _found(self._hub.repository.resolve(name))

    def _commits(self, request):
        history = self._hub.repository.history(self._commit_named(request.query.get("sha", "main")))
        commits = [
            {"sha": commit, "parents": [{"sha": parent} for parent in parents]}
            for commit, *parents in history
        ]
        return self._page(request, commits)

    def _compare(self, request, base, head):
        base, head = map(self._commit_named, (base, head))
        common = self._hub.repository.git("merge-base", base, head)
        status = {base: "ahead", head: "behind"}.get(common, "diverged")
        return {
            "merge_base_commit": {"sha": common},
            "status": "identical" if base == head else status,
        }

    def _refs(self, request, prefix):
        refs = sorted(self._hub.repository.refs.items())
        return [
            {"ref": ref, "object": {"type": "commit", "sha": commit}}
            for ref, commit in refs
            if ref.startswith(f"refs/{prefix}")
        ]

    def _contents(self, request, path):
        commit = self._commit_named(request.query.get("ref", "main"))
        listed = self._hub.repository.git("ls-tree", commit, "--", path).split()
        blob = _found(listed[2] if listed else None)
        content = self._hub.repository.git("cat-file", "blob", blob).encode()
        return {"type": "file", "sha": blob, "content": base64.b64encode(content).decode()}

    def _label(self, request, name):
        return _found(self._hub.labels.get(name.lower()))

    def _create_label(self, request):
        label = request.json
        is_too_long = len(label["name"]) > 50 or len(label.get("description", "")) > 100
        if is_too_long or label["name"].lower() in self._hub.labels:
            raise _refuse(422, "Validation Failed")
        self._hub.labels[label["name"].lower()] = label
        return Reply(201, label)

    def _edit_label(self, request, name):
        label = _found(self._hub.labels.get(name.lower()))
        if len(request.json["description"]) > 100:
            raise _refuse(422, "Validation Failed")
        label.update(request.json)
        return label

    def _access(self, request, login):
        role = _found(self._hub.access.get(login))
        return {"permission": _PERMISSION_OF_ROLE.get(role, role), "role_name": role}

    def _pulls(self, request):
        head, state = request.query.get("head", ""), request.query.get("state", "open")
        pulls = [
            payloads.pull(pr)
            for pr in reversed(self._hub.pulls)
            # GitHub ignores a `head` that names no owner.
            if ":" not in head or head == f"{FORK_OWNER if pr.fork else OWNER}:{pr.branch}"
            if request.query.get("base", pr.base) == pr.base
        ]
        return self._page(request, [each for each in pulls if state in ("all", each["state"])])

    def _pull_numbered(self, number):
        return _found(next((pr for pr in self._hub.pulls if pr.number == int(number)), None))

    def _pull(self, request, number):
        return payloads.pull(self._pull_numbered(number))

    def _comments(self, request, number):
        comments = self._pull_numbered(number).comments
        return self._page(request, list(map(payloads.comment, comments)))

    def _post_comment(self, request, number):
        comment = self._pull_numbered(number).add_comment(_comment_body(request), BOT)
        return Reply(201, payloads.comment(comment))

    def _comment_with(self, id):
        return _with_id((each for pr in self._hub.pulls for each in pr.comments), id)

    def _edit_comment(self, request, id):
        comment = self._comment_with(id)
        comment.body = _comment_body(request)
        return payloads.comment(comment)

    def _react(self, request, id):
        content = request.json.get("content")
        if content not in _REACTIONS:
            raise _refuse(422, "Validation Failed")
        self._comment_with(id).reactions.append(content)
        return Reply(201, {"content": content})

    def _runs(self, request):
        kept = [
            payloads.run(run)
            for run in reversed(self._hub.runs)
            if not run.expired
            and request.query.get("branch", run.head_branch) == run.head_branch
            and request.query.get("status", run.status) in (run.status, run.conclusion)
        ]
        runs = _filtered(kept, request, "head_sha", "event")
        return self._page(request, runs, "workflow_runs")

    def _run(self, request, id):
        return payloads.run(_with_id(self._hub.runs, id))

    def _rerun(self, request, id):
        run = _with_id(self._hub.runs, id)
        if run.status != "completed":
            raise _refuse(403, "This workflow is already running")
        if datetime.now(UTC) - run.created_at > timedelta(days=30):
            raise _refuse(403, "Unable to retry this workflow run: it is over a month old")
        self._hub.requested.append(run.rerun(all_jobs=True))
        return Reply(201, {})

    def _dispatch(self, request, name):
        workflow = _found(self._hub.workflows.get(name))
        ref = request.json["ref"].removeprefix("refs/heads/")
        inputs = request.json.get("inputs", {})
        if f"refs/heads/{ref}" not in self._hub.repository.refs:
            raise _refuse(422, f"No ref found for: {ref}")
        if unexpected := sorted(set(inputs) - set(workflow.dispatch_inputs)):
            raise _refuse(422, f"Unexpected inputs provided: {unexpected}")
        if not all(isinstance(value, str) for value in inputs.values()):
            raise _refuse(422, "Invalid value for an input")
        if sum(map(len, inputs.values())) > 65_535:
            raise _refuse(422, "inputs are too large")
        self._hub.requested.append(self._hub.dispatch(inputs, ref=ref, workflow=name, actor=BOT))
        return Reply(204)

    def _artifacts(self, request, run_id=None):
        owner = _with_id(self._hub.runs, run_id) if run_id else self._hub
        by_id = sorted(owner.artifacts, key=lambda each: -each.id)
        kept = (payloads.artifact(each) for each in by_id if not each.expired)
        artifacts = _filtered(kept, request, "name")
        return self._page(request, artifacts, "artifacts")

    def _download(self, request, id):
        artifact = _with_id(self._hub.artifacts, id)
        if artifact.expired:
            raise _refuse(410, "Artifact has expired")
        return Reply(302, headers={"Location": self._hub.blobs.sign(artifact.blob, "GET")})

    def _caches(self, request):
        prefix = request.query.get("key", "")
        entries = [each for each in reversed(self._hub.caches) if each.key.startswith(prefix)]
        entries = _filtered(map(payloads.cache_entry, entries), request, "ref")
        return self._page(request, entries, "actions_caches")


def _refuse(status, message):
    return Refusal(status, {"message": message}, {"x-ratelimit-remaining": 999})


def _found(thing):
    if thing is None:
        raise _refuse(404, "Not Found")
    return thing


def _with_id(things, id):
    return _found(next((each for each in things if each.id == int(id)), None))


def _filtered(items, request, *names):
    wanted = {name: request.query[name] for name in names if name in request.query}
    return [item for item in items if all(item[name] == wanted[name] for name in wanted)]


def _comment_body(request):
    body = request.json.get("body")
    if not body or len(body) > MAX_COMMENT:
        raise _refuse(422, f"Validation Failed: a body has 1 to {MAX_COMMENT} characters")
    return body
