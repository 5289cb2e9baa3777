"""The keys of `.github/agent-dispatch.yml` that tell the runner how to install and test a project."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from agent_dispatch.core.model import settings_file
from agent_dispatch.core.model.path_patterns import PathPattern
from agent_dispatch.core.model.strict import Strict, misspelling_of

#: The variable that names where `test` may leave its report.
JUNIT_FILE = "AGENT_DISPATCH_JUNIT"
_CURLY_QUOTES = "\N{LEFT DOUBLE QUOTATION MARK}\N{RIGHT DOUBLE QUOTATION MARK}\N{LEFT SINGLE QUOTATION MARK}"


def _runnable(command: str) -> str:
    """A shell takes these for letters, so the command would do something else than it seems to."""
    if "\N{NO-BREAK SPACE}" in command or any(quote in command for quote in _CURLY_QUOTES):
        raise ValueError("the command has a curly quote or a no-break space; type a straight quote or a plain space")
    return command


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _as_lines(value: Any) -> Any:
    is_list_of_commands = isinstance(value, list) and all(isinstance(each, str) for each in value)
    return "\n".join(value) if is_list_of_commands else value


Command = Annotated[str, Field(max_length=4000), AfterValidator(_runnable)]
Script = Annotated[Command, BeforeValidator(_as_lines)]


class RunnerSettings(Strict):
    setup: Script = Field("", description="Shell commands that install the project's dependencies.")
    test: Script = Field("", description="Runs the tests. It may leave JUnit XML at $AGENT_DISPATCH_JUNIT.")
    checks: Annotated[tuple[Command, ...], BeforeValidator(_as_list)] = Field(
        (), max_length=20, description="Further commands that must pass, such as a linter."
    )
    test_paths: Annotated[tuple[PathPattern, ...], BeforeValidator(_as_list)] = Field(
        (), max_length=100, description="The tests' files, as in .gitignore. Default: each language's usual ones."
    )
    sign_off: bool = Field(False, description="Adds a Signed-off-by line to each commit.")


def parse(content: bytes) -> RunnerSettings:
    """The other keys are the dispatcher's to judge, which may be of a later release. Raises `InvalidFile`."""
    data, lines = settings_file.read(settings_file.decode(content, len(content)))
    ours = list(RunnerSettings.model_fields)
    meant = {key: value for key, value in data.items() if misspelling_of(key.lower().replace("-", "_"), ours)}
    return settings_file.validated(RunnerSettings, meant, lines)
