"""With a budget, the comment proves which edit broke the check. Without, it has the command."""

from tests.github.shop import NEW_REFUND, SUITE, gate_comment, suite


def test_the_comment_has_the_proof_or_else_says_how_to_get_it(hub, first):
    pr = hub.open_pull("stricter", {**suite(refund=NEW_REFUND), "NOTES.md": "Harmless\n"})

    pr.run.execute(expect=1)
    unfolded = gate_comment(pr).partition("<details>")[0]
    assert "gh run download" in unfolded and " bisect driftgate-bundle-" in unfolded

    pr.push({"NOTES.md": "Still harmless\n"}).execute({"bisect": "1"}, expect=1)
    assert "fetch-depth: 2" in gate_comment(pr)

    hub.fetch_depth = 2
    red = pr.push({"NOTES.md": "Harmless again\n"}).execute({"bisect": "1"}, expect=1)
    assert f"1 of 2 edits breaks 1 case: `{SUITE}:5`" in gate_comment(pr)
    assert "follows" not in gate_comment(pr) and " bisect driftgate-bundle-" not in gate_comment(pr)
    assert [(each.file, each.line) for each in red.annotations].count((SUITE, 5)) == 1
