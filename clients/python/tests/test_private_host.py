import os
import signal
import subprocess
import sys

import pytest
from project import host_pid
from witfold.client import Refused, StartFailed, Unreachable, Witfold
from witfold.client.private import find_binary


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "witfold.toml").write_text("[workspace]\n")
    return tmp_path


def test_it_serves_the_default_tenant_past_any_proxy_until_it_is_closed(folder, proxy, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", proxy.url)
    with Witfold.start(folder) as host:
        done = host.call("workspace_write_file", {"path": "a", "content": "A"})
        assert host.tenant("default").files.read("a") == b"A"
        assert host.sign_in.startswith(host.url)
        assert os.getsid(host_pid(host)) != os.getsid(0)
        # The call had no key, so its run was not stored.
        with pytest.raises(Refused, match="not_found"):
            host.run(done.run)
    assert proxy.requests == []
    with pytest.raises(ProcessLookupError):
        os.kill(host_pid(host), 0)
    host.close()


def test_it_is_not_waited_for_once_it_has_died(folder, slept):
    with Witfold.start(folder) as host:
        os.kill(host_pid(host), signal.SIGKILL)
        with pytest.raises(Unreachable):
            host.tools()
    assert slept == []


def test_a_failed_start_says_why(folder, monkeypatch):
    (folder / "witfold.toml").write_text("no_such_key = 1")
    with pytest.raises(StartFailed, match=r"(?s)exited with 2.*no_such_key"):
        Witfold.start(folder)
    monkeypatch.setenv("WITFOLD_BINARY", str(folder / "missing"))
    with pytest.raises(StartFailed, match=r"cannot run .*missing"):
        Witfold.start(folder)


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_it_ends_with_its_program(folder, ending):
    # The host inherits no descriptor, so a shell in front of it holds the pipe whose end tells that it has gone.
    fifo = folder / "alive"
    os.mkfifo(fifo)
    wrapper = folder / "wrapper"
    wrapper.write_text(f'#!/bin/sh\nexec "{os.environ["WITFOLD_BINARY"]}" "$@" 3>"{fifo}"\n')
    wrapper.chmod(0o755)
    code = f"import os, witfold.client as w; host = w.Witfold.start(); print(len(host.tools()), flush=True); {ending}"
    environment = {**os.environ, "WITFOLD_BINARY": str(wrapper)}
    with subprocess.Popen([sys.executable, "-c", code], cwd=folder, env=environment, stdout=subprocess.PIPE) as program:
        assert subprocess.run(["cat", fifo], timeout=120).returncode == 0
        assert int(program.stdout.read()) > 0


def test_the_binary_is_the_one_that_the_wheel_installed(tmp_path, monkeypatch):
    monkeypatch.delenv("WITFOLD_BINARY")
    with pytest.raises(StartFailed, match="install the wheel"):
        find_binary()
    installed = tmp_path / "lib/python/site-packages/witfold-1.0.dist-info"
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Name: witfold\nVersion: 1.0\n")
    (installed / "RECORD").write_text("../../../bin/witfold,,\n")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/witfold").touch()
    monkeypatch.syspath_prepend(installed.parent)
    assert find_binary() == str(tmp_path / "bin/witfold")
