"""The git repository behind the stand-in. Forks share it, as their objects do on GitHub."""

import itertools
import subprocess

from tests.support.process import sealed_environment

_FIRST_COMMIT_TIME = 1_750_000_000


def git(folder, *args, stdin=None, **environment):
    done = subprocess.run(
        ["git", "-c", "maintenance.auto=false", *map(str, args)],
        cwd=folder,
        input=stdin,
        env=sealed_environment(**environment),
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, f"git {args}: {done.stdout}{done.stderr}"
    return done.stdout.strip()


class Repository:
    def __init__(self, path):
        self.path = path
        self.refs = {}
        """Git is not told of them, which saves a process for each."""
        self._clock = itertools.count(_FIRST_COMMIT_TIME)
        path.mkdir(parents=True)
        self.git("init", "--quiet", "--template=", "--initial-branch=unborn")

    def git(self, *args, stdin=None):
        date = f"{next(self._clock)} +0000"
        return git(self.path, *args, stdin=stdin, GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date)

    def move(self, ref, commit):
        self.refs[ref] = commit

    def delete(self, ref):
        del self.refs[ref]

    def commit(self, parent, files, message):
        if parent:
            self._start_at(parent)
        for name, content in files.items():
            file = self.path / name
            if content is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", "--all", "--force")
        self.git("commit", "--quiet", "--allow-empty", "--message", message)
        return self._head()

    def merge(self, base, head, method, message):
        """The new tip. A conflict fails the test: GitHub would neither run nor merge it."""
        self._start_at(base)
        if method == "rebase":
            self.git("cherry-pick", "--keep-redundant-commits", "--no-merges", f"{base}..{head}")
        elif method == "squash":
            self.git("merge", "--quiet", "--squash", head)
            self.git("commit", "--quiet", "--allow-empty", "--message", message)
        else:
            assert method == "merge", method
            self.git("merge", "--quiet", "--no-ff", "--message", message, head)
        return self._head()

    def resolve(self, name):
        """The commit that a branch or a hash names, or None."""
        revision = self.refs.get(f"refs/heads/{name}", name)
        try:
            return self.git("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except AssertionError:
            return None

    def history(self, commit):
        """Rows of a commit and its parents, newest first, merged branches included."""
        return [line.split() for line in self.git("rev-list", "--parents", commit).splitlines()]

    def check_out(self, commit, folder, branch=None, depth=1):
        """As actions/checkout does: depth 1 or 2, and detached unless it is a branch."""
        edge = (depth > 1 and self.history(commit)[0][1:]) or [commit]
        folder.mkdir(parents=True, exist_ok=True)
        # What `git init` and `git fetch --depth=1` leave, without their six processes.
        tracking = f"refs/remotes/origin/{branch}" if branch else "refs/remotes/pull/merge"
        files = {"HEAD": commit, "shallow": "\n".join(edge), tracking: commit}
        if branch:
            files |= {"HEAD": f"ref: refs/heads/{branch}", f"refs/heads/{branch}": commit}
        for name, text in files.items():
            (folder / ".git" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / ".git" / name).write_text(f"{text}\n")
        (packs := folder / ".git/objects/pack").mkdir(parents=True)
        self.git(
            "pack-objects",
            "--quiet",
            "--revs",
            packs / "pack",
            stdin="".join(f"--shallow {each}\n" for each in edge) + f"{commit}\n",
        )
        git(folder, "read-tree", "--reset", "-u", commit)

    def _start_at(self, commit):
        if commit != self._head():
            self.git("checkout", "--quiet", "--force", "--detach", commit)

    def _head(self):
        head = (self.path / ".git/HEAD").read_text().strip()
        _, on_a_branch, ref = head.partition("ref: ")
        return (self.path / ".git" / ref).read_text().strip() if on_a_branch else head
