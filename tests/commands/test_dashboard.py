"""`driftgate ui`, in Chromium, over real runs and over a store that the Action wrote."""

import random
import re
import shutil
import socket
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import requests
from playwright.sync_api import expect

from driftgate.core.diagnostics import Diagnostic
from driftgate.store.local_runs import LocalRuns, Scope
from tests.commands.shop import NEW_HOURS, SUITE, Shop
from tests.github import shop as remote_shop
from tests.support.browser import PHONE, chromium, scrolls_sideways, serious_violations, visit
from tests.support.github import Hub
from tests.support.model_server import ModelServer, Reply
from tests.support.process import Project
from tests.support.results import case, check, run, sampled, stopped_run
from tests.support.s3_server import S3Server

SCRIPT = "<script>alert(1)</script> a/b?c=d&e#f"
TOPICS = [f"topic-{number}" for number in range(9)]
REASON = f"The shop now opens later. {'It was decided at length. ' * 20}{SCRIPT}"
RUNS = ".driftgate/driftgate.runs.db"
STORE = ".driftgate/driftgate.db"


@contextmanager
def dashboard(project, *flags):
    with project.start("ui", "--port", 0, *flags) as process:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0]
        finally:
            process.terminate()
        assert (process.wait(60), process.stderr.read()) == (0, "")


@pytest.fixture
def http():
    with requests.Session() as session:
        session.trust_env = False
        yield session


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """Eleven cases in a checkout. Run 2 changes one, which is blessed. `refund` breaks in run 3,
    run 4 stops on bad YAML, run 5 is of one case, and run 6 still fails."""
    shop = Shop(tmp_path_factory.mktemp("local") / "shop")
    others = "".join(f"  - {{id: {name}, inputs: {{topic: {name}}}}}\n" for name in TOPICS)
    suite = SUITE.replace("id: hours", f"id: '{SCRIPT}'") + others
    answers = {name: f"All about {name}." for name in TOPICS}
    shop.write("evals/shop.yaml", suite)
    shop.say(**answers)
    shop.commit()
    first = shop.bless()
    answers["hours"] = f"We open at ten. {SCRIPT}"
    shop.say(**answers)
    shop.commit()
    assert shop.run("run", expect=1).stdout.endswith("  driftgate ui\n")
    second = shop.run("bless", "--reason", REASON, expect=0).stdout.strip()
    shop.say(**answers, refund="No refunds.")
    shop.commit()
    shop.run("run", expect=1)
    shop.write("evals/shop.yaml", suite + "  - id: [")
    shop.run("run", expect=2)
    shop.write("evals/shop.yaml", suite)
    shop.run("run", "--case", TOPICS[0], expect=0)
    shop.run("run", expect=1)
    with dashboard(shop) as url:
        yield SimpleNamespace(url=url, shop=shop, first=first[:12], second=second[:12])


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    """A store on S3 that only the Action wrote, seen from an empty folder. On main, `refund`
    breaks in the second push and is blessed. The gate `sampled` has samples."""
    folder = tmp_path_factory.mktemp("remote")

    def answer(body):
        text = remote_shop.answer(body)
        return Reply(text, output_tokens=100 * len(text))

    with S3Server() as s3, ModelServer(answer) as model, Hub(folder / "github") as hub:
        hub.env.update({**model.env, **s3.env})
        hub.inputs.update(install="", store=s3.store, reuse="false")
        sampled = remote_shop.suite(extra="samples: 3\n")[remote_shop.SUITE]
        files = {**remote_shop.suite(), "more/a.yaml": sampled.replace("name: shop", "name: more")}
        pushes = [hub.push("main", files)]
        pushes[0].execute(expect=0)
        pushes[0].execute({"name": "sampled", "paths": "more"}, job="sampled", expect=0)
        pushes.append(hub.push("main", remote_shop.suite(refund=remote_shop.NEW_REFUND)))
        pushes[1].execute(expect=1)
        blessed = hub.dispatch({"reason": "New policy"}).execute(expect=0)
        hub.push("release", {"notes": ""}, start="main")
        hub.dispatch(ref="release").execute(expect=0)
        hub.push("release", {"notes": "1"}).execute(expect=0)
        pushes.append(hub.push("main", {"notes": ""}))
        pushes[2].execute(expect=0)
        empty = Project(folder / "empty")
        empty.env = s3.env
        with dashboard(empty, "--store", s3.store) as url:
            yield SimpleNamespace(
                url=url,
                s3=s3,
                folder=empty,
                commits=[push.sha[:7] for push in pushes],
                blessed=blessed.outputs["baseline-version"][:12],
            )


@pytest.fixture(scope="module")
def tab(browser, local):
    with visit(browser, local.url) as page:
        yield page


@pytest.fixture
def page(tab, local):
    """The first page of `local`. A new context is slow, so the tests share one."""
    tab.goto(local.url)
    return tab


def link(page, name):
    return page.get_by_role("link", name=name, exact=True).first


def test_a_blessing_shows_the_one_case_that_it_changed(page, local):
    link(page, "Baselines").click()
    newer, older = page.locator(".versions li").all()
    expect(newer).to_contain_text("In force here, for 11 cases")
    expect(newer).to_contain_text(f"1 changed ({SCRIPT}) · 10 unchanged")
    expect(newer).to_contain_text(REASON)
    expect(older).to_contain_text("11 new")
    expect(older).not_to_contain_text("In force")

    link(page, local.second).click()
    expect(page.locator("blockquote")).to_have_text(REASON)
    expect(page.locator(".case > summary b")).to_have_text([SCRIPT])
    expect(page.locator(".diff .old del")).to_contain_text("nine")
    expect(page.locator(".diff pre.new")).to_contain_text(f"We open at ten. {SCRIPT}")
    expect(link(page, TOPICS[0])).to_be_hidden()
    page.locator("#unchanged summary").click()
    expect(link(page, TOPICS[0])).to_be_visible()

    link(page, "History").click()
    expect(page.locator("h1")).to_contain_text(SCRIPT)
    expect(page.locator("#since")).to_contain_text("Passing since run 3")
    expect(page.locator("#since")).to_contain_text("It first broke at run 2")
    expect(page.locator(".baseline > summary .count")).to_have_text(["changed", "new"])
    expect(page.locator(".baseline[open] > summary")).to_contain_text("In force here")


def test_the_first_page_says_since_when_a_case_fails(page):
    expect(page.locator("h1")).to_contain_text("1 of 11 cases failing")
    expect(page.locator("tr", has=link(page, "refund"))).to_contain_text("run 3")
    verdicts = ["Failed", "Passed", "No verdict", "Failed", "Failed", "Passed"]
    expect(page.locator("#runs .status")).to_have_text(verdicts)
    expect(page.locator("#runs tr", has_text="No verdict")).to_contain_text("evals/shop.yaml")

    link(page, "refund").click()
    expect(page.locator("#since")).to_contain_text("Failing since run 3")
    expect(page.locator("#since")).to_contain_text("At run 2 it was passing")
    expect(page.locator("#history tr", has_text="first broke here")).to_contain_text("Run 3")
    expect(page.locator(".onset pre.new")).to_have_text("No refunds.")
    link(page, "run 3").click()
    expect(page.locator(".case:target .diff")).to_be_in_viewport()
    page.locator(".case:target").get_by_role("link", name="History").click()
    expect(page.locator("#since")).to_contain_text("Failing since run 3")


def test_local_trends_leave_out_selections_and_unknown_costs(page):
    rates = page.locator(".trend", has_text="Pass rate")
    values = [text.split(" at ")[0] for text in rates.locator("title").all_text_contents()]
    assert values == ["100%", "90.9%", "90.9%", "90.9%"]
    expect(page.locator("main")).not_to_contain_text("Cost")
    expect(page.locator("main")).not_to_contain_text("$0")


def test_two_runs_are_compared(page, local, http):
    page.get_by_label("The run to compare with").select_option("2")
    page.get_by_role("button", name="Compare").click()
    expect(page).to_have_url(f"{local.url}compare?a=2&b=6")
    expect(page.locator("h1.fail")).to_contain_text("1 case broke")
    expect(page.locator(".case > summary b").first).to_have_text("refund")
    expect(page.locator(".diff pre.new")).to_have_text("No refunds.")
    page.goto(f"{local.url}compare?a=1&b=2")  # run 2 failed only against its baseline
    expect(page.locator("h1.fail")).to_contain_text("Run 2 is worse than Run 1: 1 case broke")
    expect(page.locator(".tile").first).to_contain_text("100% → 91%")
    page.goto(f"{local.url}compare?a=3&b=6")
    expect(page.locator("h1.warning")).to_contain_text("both failed")
    assert "Run 4 ended without a verdict" in http.get(f"{local.url}compare?a=4&b=6").text


def test_filters_the_open_case_and_the_theme_last(browser, local):
    with visit(browser, local.url) as page:
        page.get_by_role("button", name="Dark theme").click()
        link(page, "Cases").click()
        page.get_by_role("link", name="10 passed").click()
        page.get_by_role("searchbox").fill("TOPIC-3")
        page.keyboard.press("Enter")
        expect(page.locator("a.name")).to_have_text(["topic-3"])
        link(page, "topic-3").click()
        page.go_back()
        page.reload()
        expect(page.locator("a.name")).to_have_text(["topic-3"])
        expect(page.get_by_role("searchbox")).to_have_value("TOPIC-3")
        expect(page.locator(".chip[aria-current]")).to_contain_text("1 passed")

        page.goto(f"{local.url}baselines/{local.first}")
        page.get_by_role("searchbox").fill("about topic-4")
        page.locator(".case:visible > summary").click()
        page.reload()
        expect(page.locator(".case:visible")).to_have_count(1)
        expect(page.locator(".case[open]")).to_contain_text("All about topic-4.")
        expect(page.locator("html")).to_have_attribute("data-theme", "dark")


def test_released_routes_and_prefixes(local, http):
    whole = local.shop.run("baselines", "--history", "--json").json["versions"][0]["id"]
    for version in whole, local.second, local.second[:5].upper(), f"{local.second}/?x=1":
        assert f"version {local.second}" in http.get(f"{local.url}baselines/{version}").text
    for path in "?x=1", "?page=-1&last=x", "runs/1?q=a", "baselines?page=99", "cases?show=%ff":
        assert http.get(local.url + path).status_code == 200, path
    for path in "runs/7", "runs/x", "baselines/xyz", "case?id=x", "?branch=x", "compare", "x":
        assert http.get(local.url + path).status_code == 404, path


def test_trends_and_histories_of_a_store_that_the_action_wrote(browser, remote):
    first, broken, mended = remote.commits
    with visit(browser, remote.url) as page:
        chips = page.locator(".sources a")
        expect(chips).to_have_text(["main", "release", "sampled on main"])
        rates, costs, latencies = (
            [text.split(",")[0].split(" at commit ") for text in chart.all_text_contents()]
            for chart in (each.locator("title") for each in page.locator(".trend").all())
        )
        assert rates == [["100%", first], ["50%", broken], ["100%", mended]]
        assert [commit for _, commit in costs] == [commit for _, commit in latencies]
        assert float(costs[0][0][1:]) > float(costs[1][0][1:]) > 0  # the new policy is shorter
        expect(page.locator("#runs [data-label=cost]")).to_contain_text(["$"] * 3)

        page.locator(".trend a").nth(1).click()
        expect(page.locator("h1")).to_have_text(f"Commit {broken}")
        expect(page.locator("#differences tr", has_text="worse")).to_contain_text("refund")
        link(page, "refund").click()
        expect(page.locator("#since")).to_contain_text(f"Passing since commit {mended}")
        expect(page.locator("#since")).to_contain_text(f"first broke at commit {broken}")
        page.get_by_role("link", name=f"Compare commit {first}").click()
        expect(page.locator("h2")).to_contain_text("1 worse")

        link(page, "Baselines").click()
        expect(page.locator("#in-force")).to_contain_text(f"on main: {remote.blessed} for 2 cases")
        expect(page.locator("#in-force")).to_contain_text("In force on release")
        link(page, remote.blessed).click()
        expect(page.locator(".diff pre.new").first).to_contain_text("Store credit only")

        link(page, "Cases").click()
        link(page, "sampled on main").click()
        link(page, "shipping").click()
        expect(page.locator("#history")).to_contain_text("passed 3 of 3")
    assert list(remote.folder.path.iterdir()) == []


def test_every_page_is_accessible_and_fits_a_phone(browser, local, remote):
    pages = "", "cases", "case?suite=shop&id=refund", "baselines", f"baselines/{local.second}"
    with visit(browser, local.url, viewport=PHONE) as page:
        for number, path in enumerate(pages):
            page.emulate_media(color_scheme="dark" if number % 2 else "light")
            page.goto(local.url + path)
            assert (serious_violations(page), scrolls_sideways(page)) == ([], False), path
    with visit(browser, remote.url, color_scheme="dark") as page:
        assert serious_violations(page) == []
        link(page, f"Commit {remote.commits[1]}").click()
        assert serious_violations(page) == []


def test_a_lost_mistyped_or_damaged_store_is_said_to_be_that(browser, local, remote, tmp_path):
    copy = Project(shutil.copytree(local.shop.path, tmp_path / "copy"))
    (copy.path / STORE).unlink()
    with dashboard(copy) as url, visit(browser, url) as page:
        for name in "Runs", "Baselines":
            link(page, name).click()
            expect(page.locator(".findings")).to_contain_text("held baselines, and they are gone")
        expect(page.locator("main")).not_to_contain_text("No baselines yet")
        copy.write(STORE, "junk")
        link(page, "Runs").click()
        expect(page.locator(".findings")).to_contain_text("is corrupt")
        expect(page.locator("#runs .status")).to_have_count(6)
    typo = f"{remote.s3.store}x"
    with dashboard(remote.folder, "--store", typo) as url, visit(browser, url) as page:
        link(page, "Baselines").click()
        expect(page.locator(".findings")).to_contain_text(f"there is no store at {typo}")
        expect(page.locator("main")).not_to_contain_text("No baselines yet")


def test_a_version_leads_with_what_fell_and_removes_a_case_only_once(project, http):
    def bless(answer, *ids):
        cases = ", ".join(f"{{id: {id}, inputs: {{id: {id}}}, {asserts}}}" for id in ids)
        suite = f"name: s\nagent: python://agent:answer\nsamples: 2\ncases: [{cases}]\n"
        project.write("evals/s.yaml", suite)
        project.write("evals/agent.py", f"def answer(id):\n    return {answer}\n")
        project.run("run")
        return project.run("bless", expect=0).stdout.strip()

    asserts = "asserts: [{type: contains, value: ok}]"
    bless("'ok'", "alpha", "omega", "gone")
    second = bless("'ok then' if id == 'alpha' else 'no'", "alpha", "omega")
    restored = project.run("baselines", "--restore", second, expect=0).stdout.strip()
    with dashboard(project) as url:
        made, repeated = (http.get(f"{url}baselines/{each}").text for each in (second, restored))
    assert re.findall(r"<summary><b>(\w+)", made) == ["omega", "alpha", "gone"]
    assert "3</b> unchanged" in repeated


def test_it_only_reads_and_only_for_this_machine(project, http):
    with dashboard(project) as url:
        assert "No runs yet" in http.get(url).text
        assert "No baselines yet" in http.get(f"{url}baselines").text
        assert http.post(url).status_code == 501
        assert http.get(url, headers={"Host": "rebound.example"}).status_code == 403
        assert list(project.path.iterdir()) == []
        project.write(STORE, "junk")
        assert "is corrupt" in http.get(f"{url}baselines").text


@pytest.fixture(scope="module")
def long_history(browser, tmp_path_factory):
    """Sixty runs of `support`. `refund` breaks in run 3 and errors in the last, `noisy` falls in
    run 41, `gone` fails until it is removed, and run 50 is an outage. Run 55 has another suite."""
    project = Project(tmp_path_factory.mktemp("history"))
    runs, rng = LocalRuns(project.write(RUNS, "")), random.Random(2)
    down = {"error": Diagnostic("HTTP 503")}
    for n in range(1, 61):
        broken = {"new": "No refunds.", "asserts": (check(),)} if n >= 3 else {}
        passes = sum(rng.random() < (0.9 if n < 41 else 0.2) for _ in range(5))
        cases = [case("refund", **down if n == 60 else broken), sampled("noisy", 5, passes)]
        cases += [case("gone", asserts=(check(),))] * (n < 58)
        cases = {50: [case("refund", **down)], 55: [case(suite="other")]}.get(n, cases)
        paths = ("other",) if n == 55 else ("evals",)
        runs.add(run(*cases), number=runs.begin(stopped_run(), Scope(paths)))
    with dashboard(project) as url, visit(browser, url) as page:
        yield lambda path: (page.goto(url + path), page)[1]


def test_a_point_of_a_chart_opens_its_own_run(long_history):
    for position in 3, 4, 30:
        page = long_history("")
        point = page.locator(".trend a").nth(position)
        address = point.get_attribute("href")
        point.scroll_into_view_if_needed()
        box = point.locator("circle").bounding_box()
        page.mouse.click(box["x"] + box["width"] * 0.9, box["y"] + box["height"] / 2)
        expect(page).to_have_url(re.compile(f"{address}$"))


def test_an_outage_and_other_suites_are_not_on_the_line(long_history):
    page = long_history("")
    points = page.locator(".trend").first.locator("title").all_text_contents()
    assert len(points) == 49 and not re.search("run 5[05],", " ".join(points))
    link(page, "other").click()
    expect(page.locator(".trend").first.locator("title")).to_contain_text(["100% at run 55"])


def test_a_sampled_case_is_dated_from_its_fall_and_not_from_noise(long_history):
    page = long_history("case?suite=support&id=noisy")
    expect(page.locator("#since")).to_contain_text("Failing some samples since run 41")
    expect(page.locator(".onset h2")).to_contain_text("run 41")


def test_a_removed_case_is_not_failing(long_history):
    page = long_history("case?suite=support&id=gone")
    expect(page.locator("#since")).to_contain_text("Removed: it last ran in run 57")
    page = long_history("cases")
    page.keyboard.press("j")
    expect(page.locator(":focus")).to_have_text("refund")
    expect(link(page, "gone")).to_have_count(0)


def test_an_old_break_keeps_a_diff_although_the_case_now_errors(long_history):
    page = long_history("case?suite=support&id=refund")
    expect(page.locator("#since")).to_contain_text("Erroring since run 60")
    expect(page.locator(".onset h2")).to_contain_text("Where it first broke: run 3")
    expect(page.locator(".onset pre.new")).to_have_text("No refunds.")


def test_from_a_first_blessing_with_uncommitted_changes(browser, tmp_path):
    shop = Shop(tmp_path / "shop")
    shop.git("init", "--quiet", "--initial-branch=main")
    shop.bless()
    shop.say(hours=NEW_HOURS)
    shop.edit("evals/shop.yaml", "cases:", "known_failing: [hard]\ncases:")
    hard = "  - {id: hard, inputs: {topic: hours}, asserts: [{type: contains, value: x-ray}]}\n"
    shop.edit("evals/shop.yaml", "  - id: hours", f"{hard}  - id: hours")
    shop.commit()
    second = shop.bless()[:12]
    with dashboard(shop) as url, visit(browser, url) as page:
        expect(page.locator(".context")).to_have_text(f"{shop.path} · main")
        expect(page.locator("#blessed")).to_contain_text("Run driftgate run again")
        shop.write(RUNS, "junk")
        link(page, "Baselines").click()
        expect(page.locator(".findings")).to_contain_text("driftgate.runs.db is corrupt")
        versions = page.locator(".versions li")
        expect(versions.first).to_contain_text("1 changed (hours) · 1 new · 1 unchanged")
        link(page, second).click()
        expect(page.locator(".diff pre.old")).to_have_text("We open at nine.")
    with dashboard(Project(shop.path / "evals")) as url, visit(browser, url) as page:
        expect(page.locator(".findings")).to_contain_text(f"no runs, and {shop.path} has")


def test_a_port_in_use_is_named(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on port {port}" in project.run("ui", "--port", port, expect=2).stderr
