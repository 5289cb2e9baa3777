"""The page in real Chromium."""

import shutil
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import Mock

import pytest
from playwright.sync_api import expect

from agent_dispatch.base.errors import StoreError
from agent_dispatch.core.issue.observed import PullRequest
from agent_dispatch.hosts.local import LocalDispatcher, listening
from agent_dispatch.store.tables import ISSUES
from agent_dispatch.views.page import page
from tests.support import jules
from tests.support.world import World
from tests.views.stories import MARKUP, busy_days, everyday, merged, pause, thousands
from tools import picture

#: The least contrast between any text and the nearest background behind it, as WCAG reckons it.
LEAST_CONTRAST = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  const light = colour => {
    pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(v => v / 255)
      .map(v => v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = e => (c => c == "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : c)(getComputedStyle(e).backgroundColor);
  return Math.min(...[...document.body.querySelectorAll("*")].filter(e => e.textContent.trim()).map(e => {
    const ratio = light(getComputedStyle(e).color) / light(behind(e));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture(scope="module")
def browser():
    with picture.chromium(shutil.which("chromium") or pytest.skip("chromium is not on PATH")) as browser:
        yield browser


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("busy"))
    busy_days(world)
    assert world.cli("report", "--out", world.folder / "page.html").code == 0
    return (world.folder / "page.html").as_uri()


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("day"))
    made = everyday(world)
    assert world.cli("report", "--out", world.folder / "page.html").code == 0
    made.url = (world.folder / "page.html").as_uri()
    return made


@contextmanager
def opened(browser, url, width=1200, **how):
    """The page's own content policy is switched off, so that it cannot hide a request or a script."""
    with browser.new_page(viewport={"width": width, "height": 800}, bypass_csp=True, **how) as tab:
        asked = []
        tab.on("request", lambda request: asked.append(request.url))
        tab.goto(url)
        yield tab
        assert asked == [url]


@contextmanager
def served(browser, world, width=1200):
    """Under the page's own content policy, and on a clock that the test moves."""
    with (
        listening(LocalDispatcher(world.runtime).app, "127.0.0.1", 0) as address,
        browser.new_page(viewport={"width": width, "height": 800}) as tab,
    ):
        errors = []
        tab.on("pageerror", lambda error: errors.append(error))
        tab.clock.install()
        tab.goto(address)
        yield tab
        assert errors == []


def text(tab, selector):
    return " ".join(" ".join(tab.locator(selector).all_inner_texts()).split())


def row(issue):
    return f'#content [data-key="acme/app#{issue.number}"]:visible'


def test_the_first_screen_says_that_it_is_alive_and_how_it_does(browser, day):
    with opened(browser, day.url) as tab:
        assert text(tab, "#health").startswith("It was running. Last good sweep ")
        assert text(tab, "#figures b") == "50% $1.50 3 h 22 min"
        assert text(tab, "#figures p").startswith(
            "In the last 30 days: 1 of 2 finished attempts got a pull request merged."
        )
        assert text(tab, "#totals") == "1 needs attention 2 to review 3 under way 1 queued"
        assert tab.title() == "(3) agent-dispatch"
        assert tab.locator("#attention").bounding_box()["y"] < 500


def test_pull_requests_say_what_they_wait_for_and_for_how_long(browser, day):
    with opened(browser, day.url) as tab:
        ready, stuck = (" ".join(each.split()) for each in tab.locator("#pulls [data-key]").all_inner_texts())
        assert f"ready for review Pull request #{day.ready_pull.number} has waited 26 h" in ready
        assert "$0.65" in ready and "Round 1, for failed checks: pushed a commit, $0.25" in ready
        assert "has waited 2 h" in stuck and "These checks were cancelled" in stuck and "Next" not in ready
        assert "checks running" in text(tab, f"#under-way {row(day.checking).removeprefix('#content')}")


def test_every_issue_that_is_not_running_says_why(browser, day):
    with opened(browser, day.url) as tab:
        assert "5 of 5 review slots" in text(tab, row(day.queued))
        assert "not eligible" in text(tab, row(day.declined)) and "agent-ready" in text(tab, row(day.declined))
        assert "veto label" in text(tab, row(day.vetoed))
        assert "session queued" in text(tab, row(day.unbegun)) and "working" not in text(tab, row(day.unbegun))
        lane, review = tab.locator(".holders").all_inner_texts()
        assert lane == f"Filled by #{day.running.number}, #{day.unbegun.number}"
        assert review.startswith(f"Filled by #{day.ready.number} (in review), ")


def test_a_saved_page_is_searched_under_its_own_content_policy(browser, day):
    with browser.new_page() as tab:
        tab.goto(day.url)
        tab.keyboard.press("/")
        expect(tab.locator("#query")).to_be_focused()
        number, pull = day.merged.number, day.merged_pull.number
        for typed in (
            f"#{number}",
            f" {pull} ",
            f"Acme/App#{number}",
            f"https://github.com/acme/app/pull/{pull}/files",
            "EXPORT date",
        ):
            tab.fill("#query", typed)
            # Digits alone also find a title that holds them, after the pull request.
            assert tab.locator("#results [data-key]").count() == (2 if typed.strip().isdigit() else 1), typed
            assert (
                tab.locator("#results")
                .get_by_role("link", name=f"pull request #{pull}")
                .get_attribute("href")
                .endswith(f"/pull/{pull}")
            )
        tab.fill("#query", str(day.running.number))
        assert tab.locator("#results [data-key]").count() == 1  # Its attempt is in the history too.
        for typed in (f"acme/docs#{number}", "#999", MARKUP):
            tab.fill("#query", typed)
            assert "agent-dispatch explain acme/app#N" in text(tab, "#no-match:visible")
        tab.evaluate(
            "document.body.append(Object.assign(document.createElement('script'), {text: 'document.title=1'}))"
        )
        assert tab.title() == "(3) agent-dispatch"


def test_three_thousand_attempts_are_counted_and_each_can_be_found(browser, world):
    made = everyday(world)
    thousands(world, made)
    with served(browser, world, 390) as tab:
        assert "2,251 of 3,002 finished attempts" in text(tab, "#figures")
        assert tab.evaluate("[document.documentElement.scrollWidth, document.body.offsetHeight < 8000]") == [390, True]
        tab.fill("#query", "#6998")
        assert "page-2999.md merged pull request #6999" in text(tab, "#results")
        tab.fill("#query", "docs/page")
        assert text(tab, "#match-count").startswith("The first 20 of 2940 matches")


def test_a_search_takes_numbers_as_people_write_them_and_is_there_after_back(browser, world):
    issue = merged(world, work_minutes=5)
    titled = world.approved("The help page gives a 404", author="triager")
    world.sweep()
    wanted = {
        "issue 1": issue,
        "Issue #1": issue,
        "PR #2": issue,
        "pull request 2": issue,
        "@Triager": titled,
        "404": titled,
    }
    with served(browser, world) as tab:
        for typed, found in wanted.items():
            tab.fill("#query", typed)
            expect(tab.locator("#results .number")).to_contain_text([f"#{found.number}"])
        tab.click('#totals a[href="#queue"]')
        tab.goto("about:blank")
        tab.go_back()
        expect(tab.locator("#query")).to_have_value("404")
        expect(tab.locator("#results .title")).to_have_text(["The help page gives a 404"])


def test_a_first_question_says_where_to_answer_and_is_no_failure(browser, world):
    issue, session = world.started()
    session.ask("Which one?")
    world.reconcile()
    with served(browser, world) as tab:
        link = tab.locator("#attention .next").get_by_role("link", name=f"Comment on issue #{issue.number}")
        assert link.get_attribute("href").endswith(f"/acme/app/issues/{issue.number}")
        assert tab.locator("#figures b").first.inner_text() == "Not known yet"


@jules.on_its_lane
def test_the_newest_that_needs_attention_is_first_and_a_missing_cost_is_named(browser, world):
    for _ in range(6):
        newest, session = world.started()
        session.fail()
        world.reconcile()
        world.cli("resume", "--by", "ada")
        world.wait(days=1)
    with served(browser, world) as tab:
        first = tab.locator("#attention [data-key]").first
        assert first.get_attribute("data-key") == f"acme/app#{newest.number}"
        assert "Cost: Not reported" in first.inner_text()


@pytest.mark.parametrize("width", [320, 390, 800])
def test_no_figure_in_a_table_is_cut_off(browser, day, width):
    with opened(browser, day.url, width) as tab:
        overflows = tab.locator(".scroll, td:visible").evaluate_all(
            "all => all.map(e => e.scrollWidth - e.clientWidth)"
        )
        assert set(overflows) == {0}


def test_a_served_page_finds_what_is_older_than_its_period(browser, world):
    issue = merged(world, work_minutes=5)
    world.wait(days=40)
    with served(browser, world) as tab:
        assert tab.locator("[data-key]").count() == 0
        tab.fill("#query", f"#{issue.number}")
        expect(tab.locator("#results [data-key]")).to_contain_text(["pull request #2, merged"])
        assert tab.locator("#results [data-key]").count() == 1


def test_a_refresh_keeps_folds_focus_and_search_and_a_failed_one_is_not_green(browser, world, monkeypatch):
    made = everyday(world)
    with served(browser, world) as tab:
        tab.fill("#query", f"#{made.ready.number}")
        tab.click("#attempts summary")
        link = tab.locator(f'#attempts [data-key="acme/app#{made.failed.number}"]').get_by_role("link", name="session")
        link.focus()
        top = tab.locator("#timeline").bounding_box()["y"]
        made.ready_pull.merge()
        world.reconcile()
        tab.clock.fast_forward(61_000)
        expect(tab.locator("#results .tag")).to_have_text("merged")
        expect(link).to_be_focused()
        assert tab.locator("#timeline").bounding_box()["y"] == pytest.approx(top, abs=2)

        with monkeypatch.context() as patch:
            patch.setattr(world.store, "scan", Mock(side_effect=StoreError("The <b>disk</b> is full.")))
            tab.click("#refresh")
            expect(tab.locator(".health:visible")).to_have_text("This page is out of date. The <b>disk</b> is full.")
        pause(world, "all", "everything")
        tab.click("#refresh")
        expect(tab.locator(".health:visible")).to_contain_text("Paused: nothing starts.")
        world.wait(hours=2)
        tab.click("#refresh")
        expect(tab.locator(".health:visible")).to_contain_text("Not working. Last good sweep 2 h")
        assert "dispatcher stopped" in text(tab, "#attention") and "has room" not in text(tab, "#budgets")


def test_a_hidden_tab_asks_for_nothing(browser, world):
    with served(browser, world) as tab:
        tab.evaluate("""() => {
          Object.defineProperty(document, "hidden", {value: true, writable: true});
          window.asked = 0;
          window.fetch = () => new Promise(() => asked++);
        }""")
        tab.clock.fast_forward(600_000)
        assert tab.evaluate("asked") == 0
        assert (
            tab.evaluate("document.hidden = false; document.dispatchEvent(new Event('visibilitychange')); asked") == 1
        )


@pytest.mark.parametrize("width", [390, 1200])
def test_a_right_to_left_title_leaves_its_number_and_tag_in_place(browser, day, width):
    with opened(browser, day.url, width) as tab:
        for issue in (day.ready, day.queued):
            number, title = (tab.locator(f"{row(issue)} .{part}") for part in ("number", "title"))
            assert title.evaluate("e => getComputedStyle(e).direction") == "rtl"
            assert number.evaluate("e => getComputedStyle(e).direction") == "ltr"
            assert number.bounding_box()["x"] < tab.locator(row(issue)).bounding_box()["x"] + 40
        assert tab.evaluate("document.documentElement.scrollWidth") == width


def test_bars_are_as_long_as_the_times(browser, busy):
    with opened(browser, busy) as tab:
        bars = tab.locator("#timeline .track i.in_review").evaluate_all("all => all.map(bar => bar.offsetWidth)")
        assert bars[1] / bars[2] == pytest.approx(240 / 95, rel=0.05)


def test_other_peoples_markup_stays_text(browser, busy):
    with opened(browser, busy) as tab:
        assert (tab.locator("img").count(), tab.locator("script").count()) == (0, 1)
        assert tab.locator("blockquote").first.inner_text() == f"Which one?\n{MARKUP}"
        assert MARKUP in tab.locator("#attention h4").first.inner_text()


def test_only_web_addresses_become_links(browser, world):
    issue, _ = world.started()
    record = world.record(issue)
    attempt = replace(
        record.attempt,
        why=replace(record.attempt.why, message=f"It carries `{MARKUP}` and {MARKUP}"),
        tracking=replace(
            record.attempt.tracking, session=replace(record.attempt.session, url="javascript:alert('https://x')")
        ),
        pull_requests=(PullRequest("data:text/html,x", "open"), PullRequest('https://a.example/"onclick="x', "open")),
    )
    ISSUES.save(world.store, replace(record, attempt=attempt, title="Half \ud83d and \u202ereversed"))
    (world.folder / "page.html").write_text(page(world.runtime), encoding="utf-8")
    with opened(browser, (world.folder / "page.html").as_uri()) as tab:
        assert set(tab.locator("section a").evaluate_all("all => all.map(a => a.protocol)")) <= {"https:", "http:"}
        assert tab.locator("[onclick], img, main script").count() == 0
        assert "Half � and �reversed" in tab.locator("#under-way").inner_text()


@pytest.mark.parametrize("width", [320, 390, 800])
def test_it_fits_a_narrow_screen(browser, busy, width):
    with opened(browser, busy, width) as tab:
        assert tab.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize(("scheme", "background"), [("light", "rgb(245, 246, 248)"), ("dark", "rgb(15, 19, 26)")])
def test_it_is_legible_in_light_and_dark(browser, busy, scheme, background):
    with opened(browser, busy, color_scheme=scheme) as tab:
        assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == background
        assert tab.evaluate(LEAST_CONTRAST) >= 4.5


def test_serve_shows_an_empty_store(browser, world):
    world.configure(base="dispatch")
    with served(browser, world) as tab:
        assert text(tab, "#health") == "Not running yet. No sweep has finished yet."
        steps = ["agent-dispatch init", "agent-dispatch doctor", "agent-dispatch serve", "agent-ready"]
        assert tab.locator("#start code").all_inner_texts() == steps
        assert "No sweep is in this store yet" in tab.locator(".remark").inner_text()
        assert tab.locator(".top").evaluate("e => getComputedStyle(e).display") == "grid"


def test_the_picture_can_be_remade_and_is_small(browser):
    assert 0 < len(picture.picture(browser, picture.busy_page())) <= picture.LARGEST_BYTES
    assert picture.PICTURE.stat().st_size <= picture.LARGEST_BYTES
