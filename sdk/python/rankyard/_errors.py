"""What the SDK raises."""


class Error(Exception):
    """The base of all of Rankyard's errors."""


class Timeout(Error, TimeoutError):
    """A call waited too long. It says for whom."""


class Mismatch(Error):
    """Ranks disagree about a call. It says who differs, and how."""


class PeerLost(Error):
    """A rank that a call needs is gone."""


class Corrupt(Error):
    """Stored data does not match its checksum."""


for _error in (Error, Timeout, Mismatch, PeerLost, Corrupt):
    _error.__module__ = "rankyard"  # as tracebacks and pickles name them
