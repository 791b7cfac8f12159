"""For whom a client or a view acts."""

from dataclasses import dataclass

from .connection import Connection
from .values import Object


@dataclass(frozen=True)
class Scope:
    connection: Connection
    # The tenant that the program has named, if any.
    tenant: str | None = None
    context: Object | None = None
    toolsets: tuple[str, ...] | None = None

    @property
    def acting_tenant(self) -> str | None:
        """For the routes that serve one tenant. A private host's token is for all, so it must name one."""
        return "default" if self.tenant is None and self.connection.private else self.tenant
