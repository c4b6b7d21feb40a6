import itertools
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftgate.clients.archive import zip_files
from driftgate.core.diagnostics import NoVerdict
from driftgate.github.store import cache
from driftgate.github.store.backup import store_name
from driftgate.store.database import Database
from tests.support.github.jobs import AT_ONCE, Clients, blessed, cases_in, pulled
from tests.support.process import ROOT

NAME = store_name("default", "main")
WORKFLOW = ".github/workflows/driftgate.yml"
NO_ACTIONS = {"contents": "read"}
NO_ISSUES = {"contents": "read", "actions": "read", "pull-requests": "write"}


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(cache, "_WAITS_FOR_A_RIVAL_S", (0.01,))


def key(number):
    return f"{NAME}-{number:010}"


def save(hub, *case_ids, branch="main", gate="default"):
    clients = Clients(hub.dispatch(ref=branch))
    clients.remote(branch, gate).push(blessed(*case_ids, branch=branch))
    return clients


def read(hub):
    return pulled(Clients(hub.dispatch(workflow="driftgate.yml")).remote())


def read_cache_alone(hub):
    hub.artifacts.clear()
    return read(hub)


def numbers(hub):
    return [int(entry.key[-10:]) for entry in hub.caches]


def plant_backup(clients, *case_ids):
    clients.artifacts.upload(NAME, zip_files({"driftgate.db": blessed(*case_ids).export()}))


def test_each_save_takes_the_next_number_and_keeps_what_was_there(hub):
    assert read(hub) == ("new", set())
    save(hub, "a")
    save(hub, "b")

    assert [entry.key for entry in hub.caches] == [key(1), key(2)]
    assert read_cache_alone(hub) == ("found", {"a", "b"})


def test_a_pull_request_reads_its_base_and_the_default_branch_and_never_saves(hub):
    save(hub, "on-main")
    hub.push("release")
    save(hub, "on-release", branch="release")
    pr = Clients(hub.open_pull("fix", base="release", fork=True).run)

    assert pulled(pr.remote("release")) == ("found", {"on-main", "on-release"})
    with pytest.raises(NoVerdict, match="from a run on refs/pull/1/merge"):
        pr.remote("release").push(blessed("from-the-pr"))
    assert len(hub.caches) == 2
    assert pr.warnings == []


names = st.text(alphabet="aA-,/1é ", max_size=4)


@given(names, names, names, names)
def test_no_store_has_a_name_that_starts_another(gate, branch, other_gate, other_branch):
    name, other = store_name(gate, branch), store_name(other_gate, other_branch)

    assert re.fullmatch("[a-z0-9-]+", name)
    assert other.startswith(name) == ((gate, branch) == (other_gate, other_branch))


def test_gates_and_branches_with_similar_names_stay_apart(hub):
    stores = [("a", "b-c"), ("a-b", "c"), ("a,b", "c"), ("a", "b-c-1"), ("é" * 600, "b,c")]
    for number, (gate, branch) in enumerate(stores):
        hub.push(branch)
        save(hub, f"case-{number}", gate=gate, branch=branch)

    for _ in ("from the cache", "from the backups"):
        for number, (gate, branch) in enumerate(stores):
            remote = Clients(hub.dispatch(ref=branch)).remote(branch, gate)
            assert pulled(remote) == ("found", {f"case-{number}"})
        hub.evict()


@pytest.mark.parametrize(
    "moment", ["CreateCache", "PUT /blobs", "FinalizeCache", "CreateArtifact", "FinalizeArtifact"]
)
@pytest.mark.parametrize("source", ["cache", "backup"])
def test_a_rival_at_any_moment_of_a_save_loses_nothing(hub, moment, source):
    save(hub, "old")
    hub.before(moment, lambda: save(hub, "rival"))
    save(hub, "ours")
    hub.evict() if source == "backup" else hub.artifacts.clear()

    assert read(hub) == ("found", {"old", "ours", "rival"})


def test_eight_blessings_at_once_all_survive(hub):
    remotes = {f"case-{number}": Clients(hub.dispatch()).remote() for number in range(8)}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda case: remotes[case].push(blessed(case)), remotes))
    backups = list(hub.artifacts)

    assert read_cache_alone(hub) == ("found", set(remotes))
    hub.artifacts.extend(backups)
    hub.evict()
    assert read(hub) == ("found", set(remotes))


def test_a_number_that_stays_reserved_is_skipped(hub):
    save(hub, "old")
    hub.fail("PUT /blobs", 400)
    with pytest.raises(NoVerdict):
        save(hub, "crashed")
    save(hub, "ours")

    assert numbers(hub) == [1, 3]
    assert read_cache_alone(hub) == ("found", {"old", "ours"})


def test_a_skipped_number_that_arrives_after_all_is_saved_again(hub):
    hub.fail("FinalizeCache", 400)
    with pytest.raises(NoVerdict):
        save(hub, "slow")
    hub.before("FinalizeCache", lambda: hub.cache.finalize(hub.cache.reserved[0]))
    save(hub, "ours")

    assert numbers(hub) == [1, 2, 3]
    del hub.caches[:-1]
    assert read_cache_alone(hub) == ("found", {"slow", "ours"})


def test_a_low_number_that_finishes_last_does_not_hide_a_higher_one(hub):
    writer = Clients(hub.schedule())
    writer.cache.save(key(4), blessed("acknowledged").export())
    writer.cache.save(key(2), blessed("slow").export())

    assert read(hub) == ("found", {"acknowledged", "slow"})


@pytest.mark.parametrize(
    ("step", "status", "message"),
    [
        ("CreateCache", 200, "cache write denied: read only"),
        ("CreateCache", 403, "insufficient usage"),
        ("CreateCache", 429, "slow down"),
        ("PUT /blobs", 503, ""),
        ("FinalizeCache", 200, "too large"),
    ],
)
def test_a_refused_save_raises_and_moves_nothing(hub, step, status, message):
    save(hub, "old")
    hub.fail(step, status, times=100, message=message, headers=AT_ONCE)
    with pytest.raises(NoVerdict, match=f"cannot save to the Actions cache.*{message}"):
        save(hub, "refused")

    assert read(hub) == ("found", {"old"})


@pytest.mark.parametrize("part", ["GET /blobs", "/actions/artifacts$"])
def test_a_part_that_is_down_is_never_a_new_or_a_stale_store(hub, part):
    save(hub, "old")
    hub.fail(part, 503, times=100, headers=AT_ONCE)
    with pytest.raises(NoVerdict, match="503"):
        read(hub)


def test_the_backup_bridges_an_outage_of_the_cache_until_a_baseline_moves(hub):
    save(hub, "old")
    hub.push("lower")
    hub.fail("CacheService", 503, times=1000, headers=AT_ONCE)
    pr, push = Clients(hub.open_pull("upper", base="lower").run), Clients(hub.schedule())

    assert pulled(pr.remote("lower")) == ("found", {"old"})
    assert "come from their backup" in pr.warnings[0]
    push.remote().pull(database := Database.in_memory())
    push.remote().push(database)
    assert "is not kept" in push.warnings[-1]
    with pytest.raises(NoVerdict, match="503"):
        save(hub, "new")
    hub.artifacts.clear()
    with pytest.raises(NoVerdict, match="503"):
        read(hub)


def test_a_corrupt_entry_is_refused_and_not_saved_over(hub):
    Clients(hub.schedule()).cache.save(key(1), b"not a database")
    for use in (lambda: read(hub), lambda: save(hub, "ours")):
        with pytest.raises(NoVerdict, match=f"{key(1)} is corrupt"):
            use()

    assert (numbers(hub), hub.artifacts) == ([1], [])


@pytest.mark.parametrize("planted_key", [key(1), key(2), key(1) + "x", f"{NAME}-anything"])
@pytest.mark.parametrize("content", [blessed("forged").export(), b"junk"], ids=["rows", "junk"])
def test_an_entry_that_a_pull_request_saved_is_ignored(hub, planted_key, content):
    save(hub, "genuine")
    pr = Clients(hub.open_pull("change", fork=True).run)
    pr.cache.save(planted_key, content)

    assert pulled(pr.remote()) == ("found", {"genuine"})
    assert pr.warnings == [
        "ignored cache entries that refs/pull/1/merge saved under the baselines' key"
    ]
    other = Clients(hub.open_pull("other").run)
    assert (pulled(other.remote()), other.warnings) == (("found", {"genuine"}), [])
    assert read(hub) == ("found", {"genuine"})


def test_without_a_backup_a_pull_requests_entry_is_passed_over_or_refused(hub):
    save(hub, "genuine")
    hub.artifacts.clear()
    pr = Clients(hub.open_pull("change").run)
    pr.cache.save(key(2), blessed("forged").export())
    assert pulled(pr.remote()) == ("found", {"genuine"})

    pr.cache.save(key(1), blessed("forged").export())
    with pytest.raises(NoVerdict, match="saved by refs/pull/1/merge hide them"):
        pulled(pr.remote())


def test_a_backup_is_made_when_baselines_change_or_it_is_30_days_old(hub):
    def backups_after_a_run(days):
        hub.pass_days(days)
        database = Database.in_memory()
        database.add_first_parents({f"commit-{len(hub.runs)}": None})
        Clients(hub.schedule()).remote().push(database)
        return len(hub.artifacts)

    save(hub, "a")
    assert [backups_after_a_run(days) for days in (0, 29, 1, 1)] == [1, 1, 2, 2]
    save(hub, "b")
    assert len(hub.artifacts) == 3


def test_a_short_retention_renews_the_backup_sooner(hub):
    hub.retention_days = 14
    save(hub, "a")
    for _ in range(4):
        hub.pass_days(8)
        save(hub)

    assert read(hub) == ("found", {"a"})


def test_two_saves_in_one_run_leave_the_later_backup(hub):
    remote = save(hub, "a").remote()
    remote.push(blessed("b"))
    hub.evict()

    assert read(hub) == ("found", {"a", "b"})


def test_a_backup_that_is_replaced_after_it_was_listed_is_listed_again(hub):
    remote = save(hub, "a").remote()
    hub.evict()
    hub.before("GET .*/zip", lambda: remote.push(blessed("b")))

    assert read(hub) == ("found", {"a", "b"})


def test_a_failed_backup_is_a_warning_and_the_next_save_makes_up_for_it(hub):
    hub.fail("CreateArtifact", 403, message="insufficient usage")
    (warning,) = save(hub, "a").warnings
    assert "no fresh backup" in warning

    save(hub)
    hub.evict()
    assert read(hub) == ("found", {"a"})


@pytest.mark.parametrize("evicted", [1, 2, 3])
def test_after_any_eviction_the_newest_baselines_come_back(hub, evicted):
    for case_id in "abc":
        save(hub, case_id)
    hub.evict(newest=evicted)

    assert pulled(Clients(hub.open_pull("change").run).remote()) == ("found", set("abc"))
    save(hub, "d")
    assert read_cache_alone(hub) == ("found", set("abcd"))


@pytest.mark.parametrize("days_apart", [0, 1])
def test_the_newest_backup_is_found_whatever_its_id(hub, days_apart):
    for case_id in "abc":
        hub.pass_days(days_apart)
        save(hub, case_id)
    hub.evict()

    for ids in itertools.permutations(range(1, 4)):
        for artifact, id in zip(hub.artifacts, ids, strict=True):
            artifact.id = id
        assert read(hub) == ("found", set("abc"))


def test_only_the_branchs_own_runs_are_trusted_with_its_backup(hub):
    hub.push("release")
    strangers = [
        hub.open_pull("main", fork=True).run,
        hub.open_pull("main", base="release").run,
        hub.pulls[0].comment("hello"),
        hub.pulls[0].enqueue(),
        hub.push("feature"),
    ]
    for run in strangers:
        plant_backup(Clients(run), "forged")
    assert read(hub) == ("new", set())

    save(hub, "genuine")
    for run in strangers:
        plant_backup(Clients(run.rerun()), "forged")
    hub.evict()
    assert read(hub) == ("found", {"genuine"})


def test_a_flood_of_a_pull_requests_artifacts_does_not_bury_the_backup(hub):
    save(hub, "genuine")
    run = hub.open_pull("main", fork=True).run
    for _ in range(101):
        Clients(run.rerun()).artifacts.upload(NAME, b"")
    hub.evict()

    assert read(hub) == ("found", {"genuine"})


def test_a_store_whose_backups_expired_is_lost_until_someone_blesses(hub):
    save(hub, "old")
    hub.pass_days(91)
    assert read(hub) == ("lost", set())

    save(hub, "new")
    assert read(hub) == ("found", {"new"})


def green_run(hub, files):
    run = hub.push("main", files)
    run.status, run.conclusion = "completed", "success"
    return run


def test_a_store_without_a_label_is_given_away_by_the_gates_own_green_run(hub):
    green_run(hub, {WORKFLOW: "uses: driftgate"})
    hub.push("main", {"README.md": "Hello"})

    assert read(hub) == ("lost", set())


def test_green_runs_from_before_the_gate_do_not_stop_it_from_starting(hub):
    green_run(hub, {}).workflow = "tests.yml"
    assert read(hub) == ("new", set())

    green_run(hub, {WORKFLOW: "run: pytest"})
    hub.push("main", {WORKFLOW: "uses: driftgate"})
    assert read(hub) == ("new", set())

    run = hub.push("main")
    Clients(run).artifacts.upload("driftgate-another-bundle-1", b"")
    run.status, run.conclusion = "completed", "success"
    assert read(hub) == ("new", set())


def test_a_green_runs_bundle_gives_the_gate_away_though_its_workflow_was_edited(hub):
    run = hub.push("main", {WORKFLOW: "uses: driftgate@v1"})
    Clients(run).artifacts.upload("driftgate-default-bundle-1", b"")
    run.status, run.conclusion = "completed", "success"
    hub.push("main", {WORKFLOW: "uses: driftgate@v2"})

    assert read(hub) == pulled(Clients(hub.schedule()).remote()) == ("lost", set())


def test_a_job_that_may_not_leave_the_label_says_so_until_a_person_has_made_it(hub):
    def warnings_of_a_save():
        clients = Clients(hub.schedule(), permissions=NO_ISSUES)
        clients.remote().push(blessed(f"case-{len(hub.runs)}"))
        return clients.warnings

    (warning,) = warnings_of_a_save()
    assert "`issues: write`" in warning and read(hub)[0] == "found"

    label = re.search(r"driftgate-store-\w+", warning)[0]
    hub.labels[label] = {"name": label, "description": None}
    assert warnings_of_a_save() == []
    hub.pass_days(91)
    assert read(hub) == ("lost", set())


@pytest.mark.parametrize(("write", "status"), [("POST", 422), ("PATCH", 403), ("PATCH", 503)])
def test_any_failure_to_write_the_label_is_a_warning(hub, write, status):
    hub.fail(f"{write} .*/labels", status, times=100, headers=AT_ONCE)

    assert f"answered {status}" in (save(hub, "a").warnings + save(hub, "b").warnings)[0]


def test_a_rival_that_makes_the_label_first_is_no_warning(hub):
    hub.before("POST .*/labels", lambda: save(hub, "rival"))

    assert save(hub, "ours").warnings == []


@pytest.mark.parametrize("evicted", [1, 2])
def test_an_older_copy_is_lost_until_someone_blesses(hub, evicted):
    save(hub, "old")
    save(hub, "newest")
    hub.artifacts.pop()
    hub.evict(newest=evicted)

    pr = Clients(hub.open_pull("change", fork=True).run)
    assert pulled(pr.remote())[0] == "lost"
    assert "it has 1 of the 2 versions" in pr.warnings[0]
    hub.fail("CacheService", 503, times=5, headers=AT_ONCE)
    with pytest.raises(NoVerdict, match="503"):
        read(hub)

    save(hub, "again")
    assert read(hub) == ("found", {"old", "again"})


@pytest.mark.parametrize("moment", ["GET .*/labels", "GetCacheEntry", "/actions/artifacts$"])
@pytest.mark.parametrize("earlier", [[], ["old"]])
def test_a_save_at_any_moment_of_a_read_is_not_taken_for_a_loss(hub, moment, earlier):
    for case_id in earlier:
        save(hub, case_id)
    hub.before(moment, lambda: save(hub, "rival"))

    assert read(hub)[0] != "lost"


def test_a_lost_base_is_not_masked_by_the_default_branch(hub):
    hub.push("release")
    save(hub, "on-release", branch="release")
    hub.pass_days(91)
    save(hub, "on-main")

    remote = Clients(hub.open_pull("fix", base="release").run).remote("release")
    assert remote.pull(Database.in_memory()) == "lost"


def test_without_actions_read_a_miss_has_no_verdict(hub):
    remote = Clients(hub.schedule(), permissions=NO_ACTIONS).remote()
    for use in (remote.pull, remote.push):
        with pytest.raises(NoVerdict, match="add `actions: read`"):
            use(blessed("a"))

    assert hub.caches == []


def test_without_actions_read_a_hit_is_one_warning(hub):
    save(hub, "a")
    hub.push("release")
    pr = Clients(hub.open_pull("change", base="release").run, permissions=NO_ACTIONS)

    assert pulled(pr.remote()) == ("found", {"a"})
    (warning,) = pr.warnings
    assert "add `actions: read`" in warning


def test_a_push_adds_the_remotes_rows_to_the_database(hub):
    save(hub, "a")
    database = blessed("b")
    Clients(hub.schedule()).remote().push(database)

    assert cases_in(database) == {"a", "b"}


@pytest.mark.parametrize("place", ["cache", "backup"])
def test_a_store_of_format_1_opens_whole_and_is_saved_on(hub, place):
    data = (ROOT / "tests/formats/1/store.db").read_bytes()
    (old := Database.in_memory()).absorb(data, "the file")
    writer = Clients(hub.schedule())
    if place == "cache":
        writer.cache.save(key(1), data)
    else:
        writer.artifacts.upload(NAME, zip_files({"driftgate.db": data}))
    save(hub, "new")

    Clients(hub.schedule()).remote().pull(found := Database.in_memory())
    assert set(found.versions()) > set(old.versions()) != set()
    assert found.base_runs.ids() == old.base_runs.ids() != set()
    assert found.pull_outcomes() == old.pull_outcomes()
