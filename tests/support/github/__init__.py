"""A stand-in for one repository on GitHub: real git, and one loopback server for the REST API,
the cache service, the artifact service and their blobs. Start it with `with Hub(folder) as hub`.

Everything that would start a workflow returns a queued `Run`. Nothing runs until the test says
so, which lets it choose the order:

    hub.env.update(model_server.env)          # the jobs' `env`; a fork's run gets none of it
    hub.inputs["install"] = ""                # `with:` for every step
    hub.push("main", {"evals/a.yml": text}).execute(expect=0)
    pr = hub.open_pull("shorter", {"prompt.txt": "Be brief.", "old.txt": None})  # None deletes
    step = pr.run.execute(expect=1)
    step.outputs["verdict"], step.annotations, step.warnings, step.summary, step.log
    pr.comment(f"/driftgate accept {pr.head}", user="maintainer").execute(expect=0)
    accept, rerun = hub.execute_requested()   # what the Action dispatched and re-ran
    pr.comments[-1].body
    pr.merge("squash").execute(expect=0)

Hub   push(branch, files, start="main"), open_pull(branch, files, base=, fork=, author=, above=),
      dispatch(inputs, ref=, workflow=, actor=), schedule(), land_queue(), tip(branch),
      checkout(commit, folder), execute_requested(); runs, pulls, caches, artifacts, access,
      labels, workflows, env, inputs, image, host, fresh, server_url, retention_days
Pull  push(files), update_branch(), merge("squash" | "rebase" | "merge"), close(), enqueue(),
      merge_stack(), comment(body, user=, permission=); number, head, run (the latest), comments
Run   execute(inputs, env=, permissions=, job=, checkout=, expect=), rerun(), start_job(); id, sha,
      attempt, status, conclusion, artifacts (each with name, data and files)

`execute` makes a depth-1 checkout and starts `driftgate action` as GitHub's runner would, in a
fork of a preloaded interpreter, with stderr after stdout in the log. With `hub.fresh` set it starts
the installed command, and the log is in true order. With `hub.image` set, it does so in that
image, through the `docker` on PATH. With `hub.host` set to the runner's own variables, it starts
the host Action under `node`. Runs of driftgate-bless.yml get `command: bless` and their dispatch
inputs. A matrix is several calls with different `job` names. After `rerun()`, a job keeps the
arguments it had.
`start_job()` only makes the tokens and the environment, for tests that drive a client directly.

Faults match a regular expression against "METHOD /path" (see `hub.requests`):

    hub.fail("POST .*/comments", 502, times=2)    # after=True: the write still happens
    hub.rate_limit("/commits", seconds=0)         # primary=True: the hourly limit
    hub.truncate("GET /blobs")
    hub.before("FinalizeCache", action)           # runs once, ahead of the request: a race
    hub.evict(); hub.evict(newest=1); hub.pass_days(91)
"""

from tests.support.github.hub import BLESS, GATE, WEEKLY, Hub

__all__ = ["BLESS", "GATE", "WEEKLY", "Hub"]
