"""Gives each try a new database, and reads what the assistant wrote to it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

TABLES = """
CREATE TABLE orders (id TEXT, price INTEGER, shipping INTEGER, age INTEGER);
CREATE TABLE refunds (order_id TEXT, amount INTEGER);
INSERT INTO orders VALUES ('1001', 40, 5, 12), ('1002', 25, 5, 45);
"""


def fresh(slot: int) -> Iterator[None]:
    file = Path(f"shop-{slot}.db")
    file.unlink(missing_ok=True)
    with closing(sqlite3.connect(file)) as shop:
        shop.executescript(TABLES)
    yield
    file.unlink()


def read(slot: int) -> dict[str, object]:
    with closing(sqlite3.connect(f"shop-{slot}.db")) as shop:
        return {"refunds": dict(shop.execute("SELECT order_id, amount FROM refunds"))}
