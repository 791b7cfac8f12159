import base64
import queue
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from witfold.client import BadNotification, Witfold, verify_notification

SECRET = "whsec_" + base64.b64encode(b"s" * 32).decode()


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    """The bodies and headers of a real host's three notices about one run."""
    received = queue.Queue()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            received.put((self.rfile.read(int(self.headers["Content-Length"])), self.headers))
            self.send_response_only(204)
            self.end_headers()

    folder = tmp_path_factory.mktemp("notifying")
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        notify = f'[[notify]]\nurl = "http://127.0.0.1:{server.server_port}"\nsecret = "{SECRET}"\ninput = true\n'
        (folder / "witfold.toml").write_text("[workspace]\n" + notify)
        with Witfold.start(folder) as host:
            host.decline(host.call("workspace_delete", {"path": "/a"}).wait)
            notices = [received.get(timeout=120) for _ in range(3)]
        server.shutdown()
    return notices


def test_a_hosts_notices_are_verified_and_typed(sent):
    opened, closed, ended = (verify_notification(body, headers, SECRET) for body, headers in sent)
    assert (opened.type, opened.tenant, opened.kind, opened.number) == ("wait.opened", "default", "approval", 1)
    assert opened.request["input"]["path"] == "/a" and opened.expires_at > opened.timestamp
    assert (closed.type, closed.outcome) == ("wait.closed", "declined")
    assert (ended.type, ended.error, ended.run) == ("run.ended", "declined", opened.run)


def test_one_good_signature_among_several_is_enough(sent):
    body, headers = sent[0]
    several = {name.title(): value for name, value in headers.items()}
    several["Webhook-Signature"] = f"v1,AAAA v2,BBBB {headers['webhook-signature']}"
    assert verify_notification(body, several, SECRET).id == headers["webhook-id"]


@pytest.mark.parametrize("name", ["webhook-id", "webhook-timestamp", "webhook-signature"])
@pytest.mark.parametrize("value", ["", "1", "é"])
def test_a_changed_header_is_refused(sent, name, value):
    body, headers = sent[0]
    with pytest.raises(BadNotification):
        verify_notification(body, {**headers, name: value}, SECRET)


def test_another_body_or_secret_is_refused(sent):
    body, headers = sent[0]
    with pytest.raises(BadNotification):
        verify_notification(body + b" ", headers, SECRET)
    with pytest.raises(BadNotification):
        verify_notification(body, headers, "whsec_" + "A" * 32)
    with pytest.raises(ValueError):
        verify_notification(body, headers, "")


@pytest.mark.parametrize("offset", [-301, 301])
def test_a_notice_from_another_time_is_refused(sent, monkeypatch, offset):
    body, headers = sent[0]
    monkeypatch.setattr(time, "time", lambda: int(headers["webhook-timestamp"]) + offset)
    with pytest.raises(BadNotification, match="clocks"):
        verify_notification(body, headers, SECRET)
