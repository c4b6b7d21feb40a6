"""A diff is split into edits, of which any can be undone."""

from hypothesis import given
from hypothesis import strategies as st

from driftgate.bisection.edits import ChangedFile, Edit, split, split_lines, with_renamings

contents = st.none() | st.lists(st.sampled_from([b"a", b"b", b"\n", b"\r\n", b"\xff"])).map(
    b"".join
)


def edits_of(name, old, new):
    file = ChangedFile(name, split_lines(old), split_lines(new))
    return file, [Edit(file, lines) for lines in split(file)]


@given(st.sampled_from(["prompt.md", "agent.py"]), contents, contents)
def test_undoing_none_gives_the_working_tree_and_undoing_all_the_base(name, old, new):
    file, edits = edits_of(name, old, new)
    assert file.content([]) == new
    assert file.content(edits) == old if edits else (old or b"").strip() == (new or b"").strip()


def test_neighbouring_lines_are_apart_in_a_text_and_one_hunk_in_code():
    old, new = b"Be kind.\nRefund in 30 days.\n", b"Be brief.\nSign off.\nRefund in 14 days.\n"
    file, edits = edits_of("prompt.md", old, new)
    assert [file.content([edit]) for edit in edits] == [
        b"Be kind.\nSign off.\nRefund in 14 days.\n",
        b"Be brief.\nRefund in 14 days.\n",
        b"Be brief.\nSign off.\nRefund in 30 days.\n",
    ]
    assert len(edits_of("agent.py", old, new)[1]) == 1


def test_a_renamed_file_has_one_edit_for_its_name_and_one_for_each_line():
    old, new = b"Be kind.\nRefund in 30 days.\n", b"Be kind.\nRefund in 14 days.\n"
    versions = [("a.md", old, None), ("b.md", None, b"Other words.\n"), ("c.md", None, new)]
    other, file = with_renamings([edits_of(*each)[0] for each in versions])
    edits = [Edit(file, lines) for lines in split(file)]
    assert (other.name, other.old) == ("b.md", None)
    assert [(file.name_with([edit]), file.content([edit])) for edit in edits] == [
        ("a.md", new),
        ("c.md", old),
    ]
