"""Go modules and workspaces."""

import re

from agent_dispatch.onboarding.project.findings import Findings, Suite, Toolchain
from agent_dispatch.onboarding.project.folder import Folder

#: Before it, the `go` line named the language's version, and did not say which Go the dependencies need.
_FIRST_BINDING_MINOR = 21


def find(folder: Folder) -> Findings | None:
    manifest = folder.first("go.work", "go.mod")
    if manifest is None:
        return None
    # At the top of a workspace, `./...` leaves out the other modules.
    packages = "$(go list -m -f '{{.Path}}/...')" if manifest == "go.work" else "./..."
    found = Findings([_version(folder, manifest)], [folder.command("go mod download", manifest)])
    found.checks.append(folder.command(f"go vet {packages}", manifest))
    if folder.matching(r".*_test\.go"):
        # Without -count, a second run of a test is answered from Go's cache.
        found.suites.append(Suite(folder.command(f"go test -count=1 {packages}", manifest)))
    return found


def _version(folder: Folder, manifest: str) -> Toolchain:
    if pinned := folder.pinned("Go", [".go-version"], r"1\.\d+(?:\.\d+)?", "golang"):
        return pinned
    for directive in ("toolchain go", "go "):
        stated = re.search(rf"(?m)^{directive}(1\.(\d{{1,4}})[\w.]*)", folder.text(manifest))
        if stated and int(stated[2]) >= _FIRST_BINDING_MINOR:
            return Toolchain("Go", stated[1], folder.path(manifest), follows_source=True)
    return Toolchain("Go", "stable")
