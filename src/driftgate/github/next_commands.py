"""The commands that a report in GitHub tells its reader to type."""

import re
import shlex

from driftgate.gate.bundle.contents import Bundle
from driftgate.github.api.job import target_branch
from driftgate.github.bundle_artifacts import bundle_name
from driftgate.github.step import Step
from driftgate.results.run import Commands

ACCEPT = "/driftgate accept"
_BLESS_WORKFLOW = "driftgate-bless.yml"
_DEEPEST_COPY = 3
_LOCAL_IMAGE = "driftgate"


def next_commands(step: Step, bundle: Bundle) -> Commands:
    """Write the commands that download, reproduce and accept a run."""
    run, job = bundle.run, step.job
    if not run.cases:
        return Commands()
    accept = accept_comment = None
    if run.can_be_accepted and (pr := run.context.pr) and (head := run.context.pr_head):
        accept = accept_command(step, target_branch(job.event["pull_request"]), pr, head)
        accept_comment = f"{ACCEPT} {head}"
    elif run.can_be_accepted and run.verdict == "fail" and job.ref.startswith("refs/heads/"):
        accept = None if job.event_name == "merge_group" else _dispatch(step, job.ref_name)
    # `gh` overwrites no file, so each bundle gets a folder of its own.
    folder = f"driftgate-bundle-{job.run_id}-{job.run_attempt}"
    download = ["gh", "run", "download", str(job.run_id), "--repo", job.repository]
    download += ["--name", bundle_name(step), "--dir", folder]
    live = " --live" if bundle.traffic is None and not bundle.manifest.settings.replay else ""
    before: list[str] = []
    if step.settings.on_host:
        with_keys = command = _uvx(step)
    else:
        before, image = _image(step)
        docker = 'docker run --rm -v "$PWD:/repo" -w /repo'
        keys = "".join(f" -e {name}" for name in _keys_of(step))
        command, with_keys = f"{docker} {image}", f"{docker}{keys} {image}"
    prepare = "\n".join([*before, shlex.join(download)])
    reproduce = f"{command} reproduce {folder}{_python_options(step)}{live}"
    bisect = None
    if run.regressed_cases and not bundle.manifest.settings.replay:
        bisect = f"{with_keys} bisect {folder}{_python_options(step)}"
    return Commands(prepare, reproduce, accept, accept_comment, bisect)


def _keys_of(step: Step) -> list[str]:
    """Name the job's API keys, which a container gets only when it is told to."""
    variables = step.host.environment
    return sorted(
        name for name in variables if re.fullmatch(r"\w+_API_KEY", name) and variables[name]
    )


def accept_command(step: Step, base: str, pr: int, head: str) -> str:
    """Write the `gh` command that accepts a pull request at its head."""
    return _dispatch(step, base, "-f", f"pr={pr}", "-f", f"sha={head}")


def _dispatch(step: Step, branch: str, *fields: str) -> str:
    where = ["--repo", step.job.repository, "--ref", branch]
    return shlex.join(["gh", "workflow", "run", _BLESS_WORKFLOW, *where, *fields])


def _image(step: Step) -> tuple[list[str], str]:
    """Name this job's image, after the command that builds it unless it is published."""
    if published := step.settings.image or step.host.environment.get("DRIFTGATE_CONTAINER"):
        return [], shlex.quote(published)
    source = "#".join(_remote_source(step)) or _local_source(step)
    return [shlex.join(["docker", "build", "-t", _LOCAL_IMAGE, source])], _LOCAL_IMAGE


def _uvx(step: Step) -> str:
    """Write the command that runs this job's driftgate without an image."""
    remote = "@".join(_remote_source(step))
    source = f"git+{remote}" if remote else _local_source(step)
    return shlex.join(["uvx", "--from", source, "driftgate"])


def _python_options(step: Step) -> str:
    """Choose the reader's Python as the job's was. A path on the runner means nothing there."""
    python, install = step.settings.run.python or "", step.settings.run.install
    if not re.fullmatch(r"[0-9.]+", python):
        if not (python and step.settings.on_host):
            return ""
        python = '"$(command -v python3)"'  # under uvx, the bare name is driftgate's own
    return f" --python {python}" + (f" --install={shlex.quote(install)}" if install else "")


def _remote_source(step: Step) -> list[str]:
    """Give the repository and the ref in `uses:`. One that starts with `./` has neither."""
    environment = step.host.environment
    if not (repository := environment.get("GITHUB_ACTION_REPOSITORY")):
        return []
    address = f"{step.job.server_url}/{repository}.git"
    return list(filter(None, [address, environment.get("GITHUB_ACTION_REF")]))


def _local_source(step: Step) -> str:
    """Find the copy of driftgate in the checkout that `uses: ./…` named."""
    workspace = step.job.workspace
    for depth in range(_DEEPEST_COPY + 1):
        for package in workspace.glob(f"{'*/' * depth}src/driftgate/__main__.py"):
            return f"./{package.parents[2].relative_to(workspace)}".removesuffix("/.")
    return "."
