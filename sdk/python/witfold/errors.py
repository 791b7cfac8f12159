"""How a tool fails."""


class ToolError(Exception):
    """An error whose message alone goes to the model. Any other exception brings its traceback along."""


class Failure(ToolError):
    """Why the host could not do what a tool asked. `kind` is such as `denied` or `invalid_input`."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind
