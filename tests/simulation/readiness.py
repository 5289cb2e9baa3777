"""That "ready" was true when it was read, judged from the fakes' own records."""

import re
from collections import defaultdict
from dataclasses import dataclass

from tests.simulation.reviewers import latest_checks
from tests.simulation.safety import require

_CLAIM = re.compile("Its pull request is (ready for review|approved, and waits for a merge)")


@dataclass(frozen=True)
class Read:
    worker: object
    serial: int
    faults: tuple[str, ...]


def faults_of(pull):
    standing = latest_checks(pull)
    faults = [f"{check.name}: {check.conclusion}" for check in standing if check.conclusion != "success"]
    if not standing and any(commit.checks for commit in pull.commits):
        faults.append("CI did not run")
    if pull.conflicts:
        faults.append("a conflict")
    if pull.draft:
        faults.append("a draft")
    return tuple(faults)


class Readiness:
    def __init__(self, sim):
        self._sim = sim
        #: By pull request, oldest first.
        self._reads = defaultdict(list)

    def answered(self, call, worker):
        if call.service != "github" or not call.performed or not call.body:
            return
        if call.path == "/graphql":
            self._note_read(call.json.get("variables") or {}, worker)
        elif "/comments" in call.path:
            self._check_claim(call.json.get("body", ""), worker)

    def _note_read(self, variables, worker):
        if not variables.get("checks"):
            return
        repo = self._sim.sandbox.github.find(f"{variables['owner']}/{variables['name']}")
        if pull := repo and repo.issues.get(variables["number"]):
            self._reads[pull].append(Read(worker, self._sim.sandbox.world.serial(), faults_of(pull)))

    def _check_claim(self, text, worker):
        if not _CLAIM.search(text) or "Last attempt" in text:
            return
        numbers = {int(number) for number in re.findall(r"/pull/(\d+)", text)}
        pulls = [pull for pull in self._reads if pull.number in numbers]
        # A mention can wait in the outbox for any length of time. The status comment follows the record.
        is_mention = text.startswith("<!-- agent-dispatch:mention")
        reads = [read for pull in pulls for read in (self._reads[pull] if is_mention else self._fresh(pull, worker))]
        require(any(not read.faults for read in reads), "ready was false when it was read", *(x.faults for x in reads))

    def _fresh(self, pull, worker):
        """The last read that was surely recorded before this run began, and all since."""
        reads = self._reads[pull]
        recorded = [place for place, read in enumerate(reads) if read.worker.ended_well_before(worker)]
        return reads[max(recorded, default=0) :]
