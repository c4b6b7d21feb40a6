"""`exec://`, a program in any language."""

import json
import shlex

from driftgate.core.values import as_structure
from driftgate.runner.agents.code import run_user_code, value_of
from driftgate.runner.task import Artifacts, NodeTask
from driftgate.spec.service import with_numbers


def program(task: NodeTask) -> Artifacts:
    runtime = task.case.runtime
    slot = runtime.workers.lease_of(runtime.session).slot or 1
    command = shlex.split(with_numbers(task.node.agent.target, slot=slot))
    given = json.dumps({**task.inputs, **task.conversation}).encode()
    result = run_user_code(task, runtime.workers.run_program, command, given)
    return task.emit("result", as_structure(value_of(result)))
