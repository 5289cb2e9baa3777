"""Maven and Gradle."""

import re

from agent_dispatch.onboarding.project.findings import Findings, Suite, Toolchain
from agent_dispatch.onboarding.project.folder import Folder

_GRADLE_FILES = ("build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle")
_DEFAULT_VERSION = "17"
_LONG_TERM = (8, 11, 17, 21, 25)
_GRADLE_TOOLCHAIN = re.compile(r"(?:JavaLanguageVersion\.of|jvmToolchain)\(([^)]*)\)")
#: The Java that the code is compiled for. They find 8 in `1.8` and `VERSION_1_8`.
_TARGETS = (
    r"<(?:maven\.compiler\.release|release|java\.version|maven\.compiler\.source|source)>(?:1\.)?(\d\d?)<",
    r"""sourceCompatibility\s*=\s*(?:JavaVersion\.VERSION_|["'])?(?:1[._])?(\d\d?)\b""",
)


def find(folder: Folder) -> Findings | None:
    if folder.has("pom.xml"):
        return _maven(folder)
    manifest = folder.first(*_GRADLE_FILES)
    return _gradle(folder, manifest) if manifest else None


def _maven(folder: Folder) -> Findings:
    # Java takes the home folder from the system's list of users, and not from HOME.
    maven = f'MAVEN_OPTS="-Duser.home=$HOME" {"./mvnw" if folder.has("mvnw") else "mvn"} --batch-mode --quiet'
    found = Findings([_version(folder, "pom.xml", oldest=8)])
    # Not `test-compile`: a test that does not compile without the fix must fail in `test`, not in `setup`.
    found.setup.append(folder.command(f"{maven} validate", "pom.xml"))
    test = folder.command(f"{maven} --fail-at-end test", "pom.xml")
    found.suites.append(Suite(test, own_reports="*/target/surefire-reports/TEST-*.xml"))
    if "spotless-maven-plugin" in folder.text("pom.xml"):
        found.checks.append(folder.command(f"{maven} spotless:check", "pom.xml"))
    return found


def _gradle(folder: Folder, manifest: str) -> Findings:
    gradle = f'GRADLE_USER_HOME="$HOME/.gradle" {"./gradlew" if folder.has("gradlew") else "gradle"} --no-daemon'
    wrapper = re.search(r"gradle-(\d\d?)\.", folder.text("gradle/wrapper/gradle-wrapper.properties"))
    needs_17 = wrapper is None or int(wrapper[1]) >= 9
    found = Findings([_version(folder, manifest, oldest=17 if needs_17 else 8)])
    found.setup.append(folder.command(f"{gradle} --quiet help", manifest))
    test = folder.command(f"{gradle} --continue test", manifest)
    found.suites.append(Suite(test, own_reports="*/build/test-results/*/TEST-*.xml"))
    if "com.diffplug.spotless" in folder.text(manifest):
        found.checks.append(folder.command(f"{gradle} spotlessCheck", manifest))
    return found


def _version(folder: Folder, manifest: str, oldest: int) -> Toolchain:
    """`oldest` is the first Java on which the build tool runs."""
    if pinned := folder.pinned("Java", [".java-version"], r"(?:1\.)?\d\d?(?:\.[\d.]+)?", "java"):
        return Toolchain("Java", pinned.version.removeprefix("1.").partition(".")[0], pinned.source)
    # Where a build names several, some are for side tasks, and which is the main one cannot be told.
    toolchains = set(_GRADLE_TOOLCHAIN.findall(folder.text(manifest)))
    if len(toolchains) == 1 and re.fullmatch(r"\d\d?", only := toolchains.pop()):
        return Toolchain("Java", str(max(int(only), oldest)), folder.path(manifest))
    for pattern in _TARGETS:
        if stated := re.search(pattern, folder.text(manifest)):
            needed = max(int(stated[1]), oldest)
            version = next((each for each in _LONG_TERM if each >= needed), needed)
            return Toolchain("Java", str(version), folder.path(manifest))
    return Toolchain("Java", _DEFAULT_VERSION)
