"""What an ecosystem's module reports. Each choice names its `source`: the path of the file that it rests on."""

from dataclasses import dataclass, field

#: Stands for the path of the JUnit XML, which is known only once all suites are. It goes between double quotes.
REPORT = "<report>"


@dataclass(frozen=True)
class Command:
    line: str
    source: str
    #: Where it runs. Empty for the top of the tree.
    folder: str = ""


@dataclass(frozen=True)
class Suite:
    """A command that runs tests."""

    command: Command
    #: The same command, made to write JUnit XML at `REPORT`, if the tool can.
    reporting: str | None = None
    #: For a tool that writes JUnit XML in places of its own: their pattern for `find -path`.
    own_reports: str | None = None

    @property
    def has_reports(self) -> bool:
        return bool(self.reporting or self.own_reports)


@dataclass(frozen=True)
class Toolchain:
    """A program that must be there before `setup` runs."""

    name: str
    #: Empty for the latest.
    version: str = ""
    #: None if the project states no version, so that this one is our default.
    source: str | None = None
    #: Whether the installer can read `source` itself, and so follow when it changes.
    follows_source: bool = False


@dataclass
class Findings:
    toolchains: list[Toolchain] = field(default_factory=list)
    setup: list[Command] = field(default_factory=list)
    suites: list[Suite] = field(default_factory=list)
    checks: list[Command] = field(default_factory=list)
    #: Sentences about what could not be settled.
    unknown: list[str] = field(default_factory=list)

    def include(self, other: "Findings") -> None:
        self.toolchains += other.toolchains
        self.setup += other.setup
        self.suites += other.suites
        self.checks += other.checks
        self.unknown += other.unknown
