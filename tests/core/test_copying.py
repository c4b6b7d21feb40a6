"""The quick `replace` gives what the library's does."""

import dataclasses
from functools import cached_property

from driftgate.core.copying import replace


@dataclasses.dataclass(frozen=True)
class Box:
    width: int
    height: int = 1

    @cached_property
    def area(self):
        return self.width * self.height


def test_a_copy_equals_the_librarys_and_keeps_nothing_that_was_computed():
    box = Box(2)
    assert (replace(box, height=3), box) == (dataclasses.replace(box, height=3), Box(2, 1))
    assert (box.area, replace(box, height=3).area) == (2, 6)
