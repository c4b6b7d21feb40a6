"""The function that calls an agent, by the scheme of its URI."""

from collections.abc import Callable

from driftgate.runner.agents import code, http, model, scripted
from driftgate.runner.task import Artifacts, NodeTask
from driftgate.spec.workflow_agents import Scheme

AGENTS: dict[Scheme, Callable[[NodeTask], Artifacts]] = {
    "local": scripted.echo,
    "human": scripted.human,
    "llm": model.model,
    "python": code.function,
    "langchain": code.framework,
    "crewai": code.framework,
    "autogen": code.framework,
    "exec": code.program,
    "http": http.service,
    "https": http.service,
    "a2a": http.a2a,
}
