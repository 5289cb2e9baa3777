"""The git clone that a command is run in."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from agent_dispatch.cli.programs import output_of
from agent_dispatch.github.addresses import Address, parse_address, serves

#: Of a manifest or lock file. Only the first lines of a lock file matter.
_READ_CHARACTERS = 2**20


@dataclass(frozen=True)
class Clone:
    root: Path
    environment: Mapping[str, str]

    @classmethod
    def around(cls, folder: Path, environment: Mapping[str, str]) -> "Clone | None":
        root = output_of("git", "rev-parse", "--show-toplevel", environment=environment, folder=folder)
        return cls(Path(root), environment) if root else None

    def files(self) -> list[str]:
        """Those that a runner's checkout has, or will have once they are committed."""
        listed = self._git("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return [name for name in listed.split("\0") if name and (self.root / name).is_file()]

    def read(self, name: str) -> str:
        """The start of one of `files`, or nothing if it cannot be read."""
        with suppress(OSError), (self.root / name).open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_READ_CHARACTERS)
        return ""

    def repository(self, api: str) -> str | None:
        """That of `origin`, or else the only one that the remotes name on this GitHub."""
        found = {remote: name for remote in self._git("remote").split() if (name := self._repository_of(remote, api))}
        names = set(found.values())
        return found.get("origin") or (names.pop() if len(names) == 1 else None)

    def _repository_of(self, remote: str, api: str) -> str | None:
        # `insteadOf` can turn a short form into GitHub's address, or GitHub's address into a mirror's.
        for url in (self._git("config", "--get", f"remote.{remote}.url"), self._git("remote", "get-url", "--", remote)):
            address = parse_address(url)
            if address and (serves(api, address.host) or serves(api, self._real_host(address))):
                return address.repository
        return None

    def _real_host(self, address: Address) -> str:
        """People with two accounts give GitHub an alias in ssh's settings. `-G` prints them, and connects nowhere."""
        settings = output_of("ssh", "-G", address.host, environment=self.environment) if address.over_ssh else None
        pairs = (line.partition(" ") for line in (settings or "").splitlines())
        return next((value for key, _, value in pairs if key == "hostname"), address.host)

    def _git(self, *arguments: str) -> str:
        return output_of("git", *arguments, environment=self.environment, folder=self.root) or ""
