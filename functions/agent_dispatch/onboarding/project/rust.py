"""Cargo."""

import re

from agent_dispatch.onboarding.project.findings import Command, Findings, Suite, Toolchain
from agent_dispatch.onboarding.project.folder import Folder


def find(folder: Folder) -> Findings | None:
    if not folder.has("Cargo.toml"):
        return None
    workspace = " --workspace" if re.search(r"(?m)^\[workspace[].]", folder.text("Cargo.toml")) else ""
    fetch = "cargo fetch --locked" if folder.has("Cargo.lock") else "cargo fetch"
    found = Findings(setup=[folder.command(fetch, "Cargo.toml")])
    found.suites.append(Suite(folder.command(f"cargo test{workspace} --no-fail-fast", "Cargo.toml")))
    if file := folder.first("rust-toolchain.toml", "rust-toolchain"):
        channel = re.search(r"""(?m)^(?:channel *= *["'])?([\w.-]+)["']? *$""", folder.text(file))
        found.toolchains.append(Toolchain("Rust", channel[1] if channel else "", folder.path(file), True))
    for tool, settings, line in (
        ("fmt", "rustfmt.toml", "cargo fmt --all --check"),
        ("clippy", "clippy.toml", f"cargo clippy{workspace}"),
    ):
        file = folder.first(settings, f".{settings}")
        if source := folder.path(file) if file else folder.routine_with(rf"cargo {tool}\b"):
            found.checks.append(Command(line, source, folder.name))
    return found
