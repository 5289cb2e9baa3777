"""A repository's and a lane's budgets, judged from the fakes' own records."""

from tests.simulation.safety import DAY, require

#: What the fakes charge for each session at the least, and in which unit.
PRICES = {"actions": (1.25, "USD"), "cursor": (1.25, "USD"), "copilot": (12.5, "AI credits"), "devin": (1.5, "ACUs")}
#: Each cap on spend is the price of this many sessions.
_AFFORDABLE = 2


def draw_budgets(rng, lanes):
    """The policy's keys, with `lanes` among them."""
    kinds = rng.setting("budgets", "", "", "", "starts", "spend", "lane_spend", "allowed", "starts spend").split()
    keys, priced = {}, [lane for lane in lanes if lane["provider"] in PRICES]
    for lane in priced:
        price, unit = PRICES[lane["provider"]]
        if "spend" in kinds:
            keys.setdefault("max_monthly_spend", {})[unit] = price * _AFFORDABLE
        if "lane_spend" in kinds:
            lane["max_monthly_spend"] = price * _AFFORDABLE
        if {"spend", "lane_spend"} & set(kinds) and rng.random() < 0.6:
            lane["max_task_spend"] = price
    if "starts" in kinds:
        keys["max_daily_tasks"] = rng.choice((1, 2, 3))
    if "allowed" in kinds:
        keys["allowed_lanes"] = [rng.choice(lanes)["name"]]
    return keys | {"lanes": lanes}


def _unit(provider):
    return PRICES.get(provider, (0, None))[1]


def check_budgets(sim, session):
    """When a start or a round has just reached the session."""
    policy, now, repo = sim.policy, sim.clock.now(), session.repo
    lane = next(lane for lane in policy.lanes if lane.provider == session.provider)
    require(lane.name in (policy.allowed_lanes or [lane.name]), "a lane that is not allowed was used", session)
    made = [(m.session, m.session.created_at) for each in sim.safety.made.values() for m in each if m.told != "refused"]
    rounds = [(each.session, each.at) for each in sim.rounds.sent if each.told != "refused"]
    sent = made + rounds
    # With `max_daily_rounds`, which every lane has or none, a repository may have this many of each.
    for counted in [sent] if lane.max_daily_rounds is None else [made, rounds]:
        today = sum(each.repo is repo and now - at < DAY for each, at in counted)
        require(today <= (policy.max_daily_tasks or today), "a repository's daily limit was exceeded", session)

    earlier = {each for each, _ in sent if each is not session}
    earlier |= {session} if sum(each is session for each, _ in sent) > 1 else set()
    if lane.max_monthly_spend is not None:
        paid = [each for each in earlier if each.provider == lane.provider]
        require(len(paid) < _AFFORDABLE, "a lane's monthly spend was exceeded", session, *paid)
    if _unit(lane.provider) in policy.max_monthly_spend:
        paid = [each for each in earlier if each.repo is repo and _unit(each.provider) == _unit(lane.provider)]
        require(len(paid) < _AFFORDABLE, "a repository's monthly spend was exceeded", session, *paid)


def may_close(sim, lane):
    """Whether a budget could be what keeps work from the lane. A create may count whatever it was told."""
    policy, asked = sim.policy, [provider for provider, _ in sim.creates]
    if lane.name not in (policy.allowed_lanes or [lane.name]):
        return True
    # So does one whose worker died just before sending it.
    unsent = sim.faults.counts["crashes"] + sim.faults.counts["commits that applied and reported failure"]
    if policy.max_daily_tasks is not None and len(asked) + unsent >= policy.max_daily_tasks:
        return True
    capped = lane.max_monthly_spend is not None or _unit(lane.provider) in policy.max_monthly_spend
    sharing = [each for each in policy.lanes if _unit(each.provider) == _unit(lane.provider)]
    charges = sum(provider == each.provider for provider in asked for each in sharing) + len(sim.people.woken) + unsent
    charges += sum(len(getattr(session, "messages", ())) for session in sim.people.sessions())
    return capped and charges >= (_AFFORDABLE if all(each.max_task_spend for each in sharing) else 1)
