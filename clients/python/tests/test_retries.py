import json
import os

import pytest
from witfold.client import Refused, Unreachable, Witfold

BUSY = json.dumps({"status": "failed", "error": {"kind": "busy", "message": "try again"}}).encode()


def test_a_call_whose_reply_is_lost_runs_once(flaky, proxy, project, tenant):
    proxy.faults = ["drop", "cut", (502, {}), (504, {})]
    assert flaky.call("waits_free").output == {"n": 100}
    assert len(proxy.requests) == 5
    assert project.log(tenant) == ["free 100"]


def test_without_retries_a_call_has_no_key(connect, proxy, token, tenant):
    proxy.faults = ["drop"]
    with pytest.raises(Unreachable) as lost:
        connect(proxy.url, token, retries=0).tenant(tenant).call("waits_free")
    assert lost.value.may_have_happened
    assert [request.headers["Idempotency-Key"] for request in proxy.requests] == [None]


def test_retries_heed_retry_after_and_end(flaky, proxy, slept):
    proxy.faults = [(429, {"Retry-After": "7"}, BUSY)] * 6
    with pytest.raises(Refused, match="busy"):
        flaky.tools()
    assert slept == [7] * 4
    proxy.faults = [(503, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}, BUSY)]
    with pytest.raises(Refused, match="busy"):
        flaky.tools()
    assert len(slept) == 4


def test_a_refusal_after_a_lost_reply_does_not_say_that_nothing_happened(flaky, proxy):
    proxy.faults = ["drop", *[(503, {}, BUSY)] * 4]
    with pytest.raises(Unreachable, match="may have taken effect"):
        flaky.call("waits_free")


def test_a_host_that_is_away_has_done_nothing(flaky, proxy, slept):
    proxy.shutdown()
    proxy.server_close()
    with pytest.raises(Unreachable) as away:
        flaky.call("waits_free")
    assert not away.value.may_have_happened and len(slept) == 4


def test_an_answer_whose_reply_is_lost_gives_its_outcome(flaky, view, proxy, project, tenant):
    # A view first reads the run, to check its tenant.
    def lose_reply():
        proxy.faults = [None, "drop"]

    lose_reply()
    assert flaky.approve(view.call("waits_gated").wait, input={"n": 1}, remember="run").output == {"n": 1}
    lose_reply()
    assert flaky.decline(view.call("waits_gated").wait, "no").kind == "declined"
    lose_reply()
    assert flaky.resume(view.call("waits_rounds", {"n": 2}).wait, 5).wait.payload == 1
    lose_reply()
    assert flaky.cancel(view.call("waits_gated").run).kind == "cancelled"
    assert project.log(tenant) == ["gated 1", "before 0", "after 0", "before 1"]


def test_an_answer_stays_in_doubt_if_its_timeline_cannot_be_read(flaky, view, proxy):
    proxy.faults = [None, "drop", None, *[(503, {}, BUSY)] * 5]
    with pytest.raises(Unreachable, match="may have taken effect"):
        flaky.approve(view.call("waits_gated").wait)


def test_the_answer_of_another_is_not_taken_for_the_lost_one(flaky, view, proxy):
    held = view.call("waits_gated")
    proxy.faults, proxy.after_fault = [None, (504, {})], lambda: view.approve(held.wait)
    with pytest.raises(Refused, match="conflict"):
        flaky.approve(held.wait)


def test_other_terms_under_the_same_token_are_not_taken_for_the_lost_ones(flaky, view, proxy, host, token):
    held = view.call("waits_rounds", {"n": 1})
    with Witfold(host.url, token) as colleague:
        proxy.faults, proxy.after_fault = [None, (504, {})], lambda: colleague.resume(held.wait, 1)
        with pytest.raises(Unreachable, match="other terms"):
            flaky.resume(held.wait, 2)


def test_only_a_plain_upload_is_repeated_in_doubt(flaky, proxy):
    proxy.faults = ["drop"]
    assert flaky.files.upload("/a", b"whole").size == 5
    for write in (lambda: flaky.files.upload("/b", b"new", overwrite=False), lambda: flaky.files.delete("/a")):
        proxy.faults = [(503, {}, BUSY), "drop"]
        with pytest.raises(Unreachable, match="may have taken effect"):
            write()
    assert [entry.name for entry in flaky.files.list()] == ["b"]


def test_a_download_goes_on_where_it_broke_off_but_never_joins_two_versions(flaky, view, proxy):
    content = os.urandom(3 << 20)
    view.files.upload("/a", content)
    proxy.faults = ["cut"]
    assert flaky.files.read("/a") == content
    assert proxy.requests[-1].headers["Range"] == f"bytes={1 << 20}-"
    proxy.faults, proxy.after_fault = ["cut"], lambda: view.files.upload("/a", content[::-1])
    with pytest.raises(Refused) as changed:
        flaky.files.read("/a")
    assert changed.value.status == 412
