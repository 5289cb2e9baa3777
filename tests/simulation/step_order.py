"""Whether it is a step's turn now. From the fakes' records alone."""


def is_dropped(issue):
    return issue.state == "closed" and issue.now.state_reason != "completed"


def is_unfinished(issue, people):
    """A merge may leave its issue open."""
    pulls = [*issue.closed_by, *(pull for session in people.sessions(issue) for pull in session.pull_requests)]
    return issue.state == "open" and not any(pull.merged for pull in pulls)


def goes_by_order(step):
    """Where steps name each other as blockers, those decide."""
    return step.parent is not None and not any(each.parent is step.parent for each in step.blockers)


def neighbours(step):
    return [each for each in step.parent.sub_issues if each.repo is step.repo]


def _before(step):
    return neighbours(step)[: neighbours(step).index(step)] if goes_by_order(step) else []


def _waits_for(issue, step):
    seen, unvisited = set(), [issue]
    while unvisited:
        each = unvisited.pop()
        new = {*each.blockers, *each.sub_issues, *_before(each)} - seen if each.state == "open" else set()
        seen |= new
        unvisited += new
    return step in seen


def objections(step, people):
    for blocker in step.blockers if step.parent else ():
        if is_dropped(blocker) or is_unfinished(blocker, people):
            yield f"{blocker.url} blocks it"
    earlier = _before(step)
    for each in earlier:
        # Blockers outrank the order.
        if is_unfinished(each, people) and not _waits_for(each, step):
            yield f"{each.url} comes first"
    if earlier and is_dropped(earlier[-1]):
        yield f"{earlier[-1].url} came first, and was dropped"
