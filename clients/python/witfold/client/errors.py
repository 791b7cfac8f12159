"""What the client raises. A tool's own failure is no exception, but a `Failed` outcome."""


class WitfoldError(Exception):
    """The base of all of the client's own errors."""


class Refused(WitfoldError):
    """The request was turned down. `status` is `None` if the client saw the fault before it sent anything."""

    def __init__(self, kind: str, message: str, status: int | None = None) -> None:
        super().__init__(kind, message, status)
        self.kind = kind
        self.message = message
        self.status = status

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


class Unreachable(WitfoldError):
    """No reply came from the host. With `may_have_happened`, it may have acted on the request all the same."""

    def __init__(self, message: str, may_have_happened: bool) -> None:
        super().__init__(message, may_have_happened)
        self.message = message
        self.may_have_happened = may_have_happened

    def __str__(self) -> str:
        return self.message + ("; the request may have taken effect" if self.may_have_happened else "")


class Delayed(WitfoldError):
    """An answer has counted, but the host cannot go on with the run yet. It keeps trying."""

    def __init__(self, run: str) -> None:
        super().__init__(run)
        self.run = run

    def __str__(self) -> str:
        return (
            f"the answer to run {self.run} is stored, but the host has not gone on with it yet, and its log says why; "
            "follow the run, or resume the agent again later"
        )


class StartFailed(WitfoldError):
    """A private host did not start."""


class BadNotification(WitfoldError):
    """A notification is not signed with the secret, or is not recent."""
