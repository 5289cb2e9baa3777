from tests.support.world import READY


def test_steps_that_wait_their_turn_leave_the_list_of_held_back_issues_only_under_a_listed_parent(world):
    parent = world.issue("Rework the exporter", "In three steps.")
    for name in ("First", "Second", "Third"):
        parent.open_sub_issue(name, "See the parent.").label(READY)
    world.issue(labels=[world.policy["blocked_labels"][0]], author="stranger").label(READY)

    def held_back():
        world.serve(minutes=1)
        found = world.cli("status", "--json").json
        return [each["number"] for each in found["held_back"]], found["held_back_total"], len(found["parents"])

    assert held_back() == ([3, 4, 5], 3, 0)
    parent.label(READY)
    assert held_back() == ([5], 1, 1)
