"""Seeded mixes of what CI can leave on one commit: events, twins, matrices, re-runs, skips and statuses."""

from random import Random

_COVERAGE = "codecov/patch"
_WORKFLOWS = ("ci.yml", "lint.yml", "docs.yml")
_EVENTS = (["pull_request"], ["push"], ["push", "pull_request"], ["pull_request", "push"], ["pull_request_target"])
_JOBS = (["test"], ["build", "test"], ["test (linux)", "test (macos)"], ["test", "test"], ["lint", "build", "all"])
_TROUBLES = ("failure", "failure", "failure", None, None, "cancelled", "timed_out", "billing")


class Mix:
    """Each name ends with the seed, so that many mixes can be shown to gh at once."""

    def __init__(self, seed, sandbox):
        rng = self._rng = Random(seed)
        self.seed, self._clock = seed, sandbox.clock
        # Most mixes have one fault or none, since a wrong "ready" hides only among those.
        self._trouble = rng.choice((0.02, 0.08, 0.08, 0.25))
        self.repo = sandbox.github.add_repository(f"acme/mix-{seed}")
        self.pull = self.repo.open_pull_request(head="agent/1")
        self.commit = self.pull.commits[-1]
        self.ignore_checks = rng.choice(((), ("codecov/*",)))
        self.repo.required_checks = {self._named("test")} if rng.random() < 0.2 else set()
        runs = [
            (file, event) for file in rng.sample(_WORKFLOWS, rng.choice((1, 1, 2, 3))) for event in rng.choice(_EVENTS)
        ]
        for file, event in runs:
            self._run(file, event)
        for file, event in rng.choices(runs, k=rng.choice((0, 0, 1, 2))):
            self._run(file, event)
        self._outside_actions()

    def _named(self, name):
        return f"{name} {self.seed}"

    def is_ignored(self, name):
        return bool(self.ignore_checks) and name == self._named(_COVERAGE)

    def _conclusion(self):
        rng = self._rng
        self._clock.advance(seconds=rng.choice((1, 30)))
        if rng.random() < self._trouble:
            return rng.choice(_TROUBLES)
        return rng.choice(("success",) * 6 + ("skipped", "neutral"))

    def _run(self, file, event):
        rng, run = self._rng, self.commit.new_suite(file, event)
        if rng.random() < self._trouble / 3:
            run.add("held", rng.choice(("action_required", "startup_failure")))
            return
        is_skipped = rng.random() < 0.1
        for name in rng.choice(_JOBS):
            conclusion = self._conclusion()
            run.add(self._named(name), "skipped" if is_skipped else conclusion)
        if run.conclusion == "failure" and rng.random() < 0.3:
            self._run_failed_jobs_again(run)
        elif run.conclusion == "success" and rng.random() < self._trouble / 3:
            run.run.resume()  # Its next job has not been created.

    def _run_failed_jobs_again(self, run):
        """Each takes the place of its earlier try."""
        for job in [job for job in run.checks if job.conclusion == "failure"]:
            run.checks.remove(job)
            run.run.jobs.remove(job)
            run.add(job.name, self._conclusion())

    def _outside_actions(self):
        rng = self._rng
        for context in rng.choices(("deploy", "license/cla", _COVERAGE), k=rng.choice((0, 1, 3))):
            troubled = rng.random() < (0.5 if context == _COVERAGE else self._trouble)
            self.pull.status(
                self._named(context), rng.choice(("pending", "failure", "error")) if troubled else "success"
            )
        for app in rng.choices(("scanner", "dco"), k=rng.choice((0, 0, 1, 2))):
            conclusion = self._conclusion()
            self.pull.check(
                self._named(rng.choice((app, "test"))),
                "action_required" if conclusion == "billing" else conclusion,
                app=app,
            )

    @property
    def runs_that_stand(self):
        runs = [suite for suite in self.commit.suites if suite.run]
        return list({(suite.run.workflow, suite.run.event): suite for suite in runs}.values())

    @property
    def replaced_checks(self):
        standing = self.runs_that_stand
        return [check for check in self.commit.checks if check.suite.run and check.suite not in standing]

    @property
    def checks_that_stand(self):
        outside = {(check.suite.app, check.name): check for check in self.commit.checks if not check.suite.run}
        return [*outside.values(), *(check for suite in self.runs_that_stand for check in suite.checks)]
