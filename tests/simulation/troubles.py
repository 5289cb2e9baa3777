"""Faults that last, and that belong to one issue or one repository."""

import re

from agent_dispatch.sandbox import Fault

_OF_ISSUES, _OF_REPOSITORIES = ("full of labels", "locked", "unreadable"), ("archived", "forbidden", "dropped")
MOST_LABELS = 100
_BROKEN = Fault(200, {"errors": [{"type": "INTERNAL", "message": "Something went wrong"}]})
_FORBIDDEN = Fault(403, {"message": "Resource not accessible by personal access token"})


class Troubles:
    def __init__(self, rng, people, count, deploy):
        """`deploy` takes the repositories that the policy is to leave out."""
        self._rng, self._people, self._count, self._deploy = rng, people, count, deploy
        self._kinds = rng.setting("troubles", _OF_ISSUES + _OF_REPOSITORIES)
        #: By issue or repository: the kind that it has now, and the kinds that it has ever had.
        self.now, self.ever = {}, {}

    def trouble(self):
        """Begins or ends one."""
        rng = self._rng
        if self.now and rng.random() < 0.25:
            return self._end(rng.choice(list(self.now)))
        kind = rng.choice(self._kinds)
        if kind in _OF_ISSUES:
            thing = self._people.some_open_issue()
            if kind == "full of labels" and rng.random() < 0.6 and self._people.open_issue():
                thing = self._people.issues[-1]
        else:
            thing = rng.choice(self._people.repos)
        if thing is None or thing in self.now:
            return None
        self.now[thing] = kind
        self.ever.setdefault(thing, set()).add(kind)
        self._count(f"lasting faults: {kind}")
        self._switch(thing, kind, on=True)
        return f"{thing.url} is {kind}"

    def end_all(self):
        return [self._end(thing) for thing in list(self.now)]

    def _end(self, thing):
        kind = self.now.pop(thing)
        self._switch(thing, kind, on=False)
        return f"{thing.url} is no longer {kind}"

    def _switch(self, thing, kind, *, on):
        if kind in ("locked", "archived"):
            setattr(thing, kind, on)
        elif kind == "dropped":
            self._deploy([repo for repo, trouble in self.now.items() if trouble == kind])
        elif kind == "full of labels" and not thing.gone:
            # One event stands for all the labels.
            kept = [label for label in thing.now.labels if not label.name.startswith("area ")]
            more = [thing.repo.add_label(f"area {n}") for n in range(1, MOST_LABELS - len(kept) if on else 0)]
            thing.revise(labels=(*kept, *more, *([] if on else [thing.repo.add_label("area 0")])))
            thing.label("area 0") if on else thing.unlabel("area 0")

    def touches(self, issue):
        return issue in self.now or issue.repo in self.now

    def call_fault(self, call):
        if call.service != "github" or not self.now:
            return None
        asked = call.json["variables"] if call.path == "/graphql" else {}
        for thing, kind in self.now.items():
            if kind == "unreadable" and asked.get("number") == thing.number and _concerns(call, asked, thing.repo):
                return _BROKEN
            if kind == "forbidden" and _concerns(call, asked, thing):
                return _FORBIDDEN
        return None


def _concerns(call, variables, repo):
    found = re.search(r"/repos/([^/]+/[^/]+)", call.path)
    name = found[1] if found else f"{variables.get('owner')}/{variables.get('name')}"
    return repo.github.names.get(name.casefold()) is repo or call.path.startswith(f"/repositories/{repo.id}")
