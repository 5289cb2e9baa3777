"""A platform team with many repositories, and one change for them all."""

TITLE = "Move to the new logging library"
CHANGE = "Replace `oldlog` with `newlog`.\n\n    import newlog\n\nKeep the log levels as they are."


class Killed(BaseException):
    """Nothing catches it, so nothing is tidied up."""


def kill():
    raise Killed


class Platform:
    def __init__(self, world, size, **policy):
        self.world, self.home = world, world.add_repository("acme/platform")
        self.repos = [world.add_repository(f"acme/svc-{number:02}") for number in range(1, size + 1)]
        self.file = world.folder / "change.md"
        self.file.write_text(f"# {TITLE}\n\n{CHANGE}\n")
        self.tokens = {}
        world.configure(repositories={"acme/*": {}}, **policy)

    def run(self, *options, repo="acme/svc-*", home="acme/platform", by="maintainer", **how):
        """With a person's own token."""
        world, dispatchers = self.world, self.world.env
        world.env = dispatchers | {"GITHUB_TOKEN": self.tokens.setdefault(by, world.github.add_token(by).value)}
        try:
            return world.cli("campaign", self.file, "--repo", repo, "--in", home, *options, **how)
        finally:
            world.env = dispatchers

    def kill_after(self, writes):
        """The next run ends when GitHub has taken so many of its writes, before it hears so."""
        target = len(self.world.writes) + writes

        def hook(call):
            yield
            if call.writes and len(self.world.writes) == target:
                kill()

        self.world.sandbox.around(hook)

    @property
    def parent(self):
        (parent,) = (issue for issue in self.home.issues.values() if issue.title == TITLE and issue.state == "open")
        return parent

    @property
    def issue_counts(self):
        return [len(repo.issues) for repo in (self.home, *self.repos)]
