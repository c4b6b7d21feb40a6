"""How one try of an HTTP request can fail."""


class NoReply(Exception):
    """Unless it is of a kind below, another try would end the same way."""


class Dropped(NoReply):
    """The server was reached, but its reply did not arrive whole."""


class Unreachable(NoReply):
    def __init__(self, message: str, *, timed_out: bool) -> None:
        super().__init__(message)
        self.timed_out = timed_out
