"""What the runner adds to an agent's run, how often it runs the tests, and how it grows with a project."""

import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from agent_dispatch.workflows import render
from tests.agents import act, model
from tests.benchmarks.figures import Figure
from tests.runner.job.run import BRANCH, Turn, running
from tests.runner.origin import Origin

_SUITE_SECONDS, _PAIRS = 10, 3
_TESTS = 'for each in tests/*.sh; do sh "$each"; done'
_FIRST_TEST = "mkdir tests; echo true > tests/test_app.sh"
_FIX, _NEW_TEST = "echo two > app.txt", "echo 'grep -x two app.txt' > tests/test_two.sh"
#: Runs the agent, the tests as often as the runner did, and pushes. It is not charged for installing anything.
_BARE = """
cd "$PINNED_PROGRAMS"/node_modules/@anthropic-ai/claude-code-linux-* && claude=$PWD/claude && cd -
echo "Fix the typo." | "$claude" --print --allowedTools Bash
for _ in $(seq {runs}); do bash -c '{test}'; done
git add --all
git -c user.name=bot -c user.email=bot@example.com commit -qm "Say two"
git push -q origin HEAD:refs/heads/{branch}
"""


def figures():
    yield from _runs_of_test()
    yield _growth()
    if why := act.missing():
        yield Figure("the runner against a bare script", f"not measured: {why}", "at most 1.2 times", met=False)
    else:
        yield _overhead()


def _runs_of_test():
    for name, work, most in (("a fix with a new test", f"{_FIX}; {_NEW_TEST}", 4), ("no change to a test", _FIX, 1)):
        with TemporaryDirectory() as folder, running(Path(folder)) as run:
            run.push(_FIRST_TEST)
            # Counted by the server that the command calls, and not by the runner's own account.
            run.settings(test=f"curl -s -d tested {run.agents_variables['ANTHROPIC_BASE_URL']}; {_TESTS}")
            assert run.agent(work).ok
            runs = run.heard.count("tested")
        target = "at most 3, and one to confirm" if most > 1 else "1"
        yield Figure(f"runs of test for {name}", str(runs), target, 1 <= runs <= most)


def _growth():
    small, large = (_seconds_with(files) for files in (5_000, 50_000))
    measured = f"{large / small:.1f} times ({large:.1f} s against {small:.1f} s)"
    return Figure("the agent's job with 50,000 files, against 5,000", measured, "at most 10 times", large <= 10 * small)


def _seconds_with(files):
    with TemporaryDirectory() as folder, running(Path(folder)) as run:
        for number in range(files):
            file = run.clone / f"src/{number // 100}/{number}.txt"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"line {number}\n" * 20)
        run.push(_FIRST_TEST)
        run.settings(test=_TESTS)
        process = run.start_agent(Turn(f"{_FIX}; {_NEW_TEST}"))
        began = time.monotonic()
        process.wait()
        took = time.monotonic() - began
        assert run.finish(process).ok and run.work["proof"]["verdict"] == "proved"
        return took


def _overhead():
    test = f"sleep {_SUITE_SECONDS}; {_TESTS}"
    pairs = []
    for _ in range(_PAIRS):
        ours, proof = _under_act(render("claude"), test)
        assert proof["verdict"] == "proved"
        runs = sum(each["key"] == "test" for each in proof["runs"])
        pairs.append((ours, _under_act(_bare_workflow(test, runs), test)[0]))
    ours, bare = map(statistics.median, zip(*pairs, strict=True))
    measured = f"{ours / bare:.2f} times ({ours:.1f} s against {bare:.1f} s, with {runs} runs of the suite)"
    return Figure("both jobs of the workflow against a bare script", measured, "at most 1.2 times", ours <= 1.2 * bare)


def _bare_workflow(test, runs):
    workflow = yaml.safe_load(render("claude"))
    job = workflow["jobs"]["agent"]
    script = _BARE.format(test=test, runs=runs, branch=BRANCH)
    env = {"ANTHROPIC_API_KEY": "${{ secrets.ANTHROPIC_API_KEY }}", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    jobs = {"bare": {"runs-on": job["runs-on"], "steps": [job["steps"][1], {"env": env, "run": script}]}}
    return yaml.safe_dump({"on": workflow[True], "jobs": jobs})


def _under_act(workflow, test):
    with TemporaryDirectory() as folder:
        origin = Origin(Path(folder))
        (origin.clone / ".github/workflows/agent.yml").write_text(workflow)
        origin.push(_FIRST_TEST)
        origin.settings(test=test)
        inputs = {"marker": "m", "issue_number": "12", "branch": BRANCH, "prompt": "Fix the typo."}
        script = [model.shell(f"{_FIX}; {_NEW_TEST}"), model.say("Done.")]
        began = time.monotonic()
        finished = act.run(origin, inputs, script, secrets={"ANTHROPIC_API_KEY": model.KEY})
        took = time.monotonic() - began
        assert finished.ok and len(origin.changes(BRANCH)) == 2, finished.log
        return took, origin.result.get("proof") if origin.pulls else None
