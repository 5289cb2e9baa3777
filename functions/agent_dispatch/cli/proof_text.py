"""A proof, on the terminal."""

from agent_dispatch.cli.output import print_table, say
from agent_dispatch.runner.proof import Proof
from agent_dispatch.runner.prove.trials import TREE_IN_WORDS

_STYLES = {"proved": "bold green", "passes": "bold", "fails": "bold red", "unknown": "bold yellow"}


def show_proof(proof: Proof) -> None:
    if proof.runs:
        say()
        rows = (
            (run.key, TREE_IN_WORDS[run.tree], f"{run.seconds:.1f} s", run.note or run.ending) for run in proof.runs
        )
        print_table(("Command", "Run on", "Took", "Result"), rows)
    for heading, lines in (("Fail without the change", proof.proving_tests), ("Weakened", proof.weakened)):
        if lines:
            say(f"\n{heading}:", "bold")
            say("\n".join(f"  {' '.join(line.split())}" for line in lines))
    say(f"\n{proof.verdict}: {' '.join(proof.summary.split())}", _STYLES[proof.verdict])
