"""`.env` files: the one that fills the environment, and those that an agent may load itself."""

import io
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from driftgate.core.diagnostics import NoVerdict
from driftgate.spec.files import read_text

_PLACEHOLDERS = re.compile("example|sample|template")


def with_dotenv(environment: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Fill the environment's gaps from the folder's `.env`, whose values are taken as written."""
    path = folder / ".env"
    return {**_variables(path), **environment} if path.is_file() else dict(environment)


def dotenvs_around(files: Iterable[Path]) -> Iterator[dict[str, str]]:
    """Read every `.env`, `.env.local` or `prod.env` in the files' folders and those above them."""
    for folder in sorted({folder for file in files for folder in file.parents}):
        for path in sorted({*folder.glob(".env*"), *folder.glob("*.env")}):
            # One that cannot be read is not driftgate's to refuse: nothing may ever load it.
            with suppress(NoVerdict):
                if path.is_file() and not _PLACEHOLDERS.search(path.name):
                    yield _variables(path)


def _variables(path: Path) -> dict[str, str]:
    from dotenv import dotenv_values

    # Interpolation would read the process's own environment instead of the one handed in.
    values = dotenv_values(stream=io.StringIO(read_text(path)), interpolate=False)
    return {name: value for name, value in values.items() if value is not None}
