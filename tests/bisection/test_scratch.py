"""What the user's code is given in the scratch copy."""

from driftgate.bisection.scratch import Scratch


def test_paths_into_the_checkout_lead_into_the_copy_and_uv_installs_nothing(tmp_path):
    root = tmp_path / "shop"
    for folder in (root / "prompts", root / ".git", tmp_path / "shop2", tmp_path / "scratch"):
        folder.mkdir(parents=True)
    scratch = Scratch(root, tmp_path / "scratch")
    kept = {"GIT_DIR": f"{root}/.git", "OTHER": f"{root}2", "URL": "http://a:1/", "PATH": ""}

    given = scratch.environment({**kept, "PROMPTS": f"/a:{root}/prompts"}, None, [])

    assert given.items() >= kept.items()
    assert (given["PROMPTS"], given["UV_NO_SYNC"]) == (f"/a:{scratch.root}/prompts", "1")
