import asyncio
import inspect
import uuid

import pytest
from project import Project
from proxy import Proxy
from witfold.client import AsyncWitfold, Witfold
from witfold.client.wire import AsyncWire, BlockingWire


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("project")).create()


@pytest.fixture(scope="session")
def host(project):
    with Witfold.start(project.folder) as host:
        yield host


@pytest.fixture(scope="session")
def token(project):
    return project.token("--all-tenants", "--role", "approver", "--files", "write")


@pytest.fixture
def tenant():
    return "t" + uuid.uuid4().hex[:8]


@pytest.fixture
def view(host, tenant):
    return host.tenant(tenant)


@pytest.fixture
def proxy(host):
    with Proxy(host.url) as proxy:
        yield proxy
        proxy.shutdown()


@pytest.fixture
def slept(monkeypatch):
    """The pauses between retries, which are noted and not waited for."""
    pauses = []

    async def sleep(_, seconds):
        pauses.append(seconds)

    monkeypatch.setattr(BlockingWire, "sleep", sleep)
    monkeypatch.setattr(AsyncWire, "sleep", sleep)
    return pauses


class Awaited:
    """Awaits each operation of an asynchronous client, so that one test serves both clients."""

    def __init__(self, inner, loop):
        self._inner, self._loop = inner, loop

    def __getattr__(self, name):
        return self._adapt(getattr(self._inner, name))

    def _adapt(self, value):
        if inspect.iscoroutine(value):
            return self._loop.run_until_complete(value)
        if inspect.isasyncgen(value):
            return iter(lambda: self._loop.run_until_complete(anext(value, None)), None)
        if callable(value):
            return lambda *args, **kwargs: self._adapt(value(*args, **kwargs))
        return Awaited(value, self._loop) if type(value).__name__.startswith("Async") else value


@pytest.fixture(params=["blocking", "async"])
def connect(request):
    """Connects a client of each kind."""
    clients = []
    with asyncio.Runner() as runner:

        def connect(*args, **kwargs):
            if request.param == "blocking":
                clients.append(Witfold(*args, **kwargs))
            else:
                clients.append(Awaited(AsyncWitfold(*args, **kwargs), runner.get_loop()))
            return clients[-1]

        yield connect
        for client in clients:
            client.close()


@pytest.fixture
def client(connect, host, token, tenant):
    return connect(host.url, token).tenant(tenant)


@pytest.fixture
def flaky(connect, proxy, token, tenant, slept):
    """A view whose requests pass the proxy."""
    return connect(proxy.url, token).tenant(tenant)
