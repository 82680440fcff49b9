"""Failed downloads, through huggingface_hub's own client over a mock transport."""

import errno
import os
import ssl
from unittest.mock import MagicMock

import httpx2
import pytest
from huggingface_hub import constants, set_client_factory
from huggingface_hub.utils._http import default_client_factory

from spacy_stance.encoder import delayed_message, disk_cache
from spacy_stance.encoder.backbone import Backbone
from spacy_stance.errors import ModelError


@pytest.fixture
def mock_hub(tmp_path, monkeypatch):
    """Return a function that routes every Hub request to `handler`."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr("time.sleep", lambda _: None)
    monkeypatch.setattr("spacy_stance.encoder.download_errors.getproxies", dict)

    def install_handler(handler):
        hooks = default_client_factory().event_hooks
        transport = httpx2.MockTransport(handler)
        set_client_factory(lambda: httpx2.Client(transport=transport, event_hooks=hooks))

    yield install_handler
    set_client_factory(default_client_factory)


def make_failing_handler(error, cause=None):
    def handle_request(request):
        raise error from cause

    return handle_request


@pytest.mark.parametrize(
    ("error", "cause", "expected"),
    [
        (httpx2.ProxyError("407"), None, "proxy is unreachable or refused"),
        (httpx2.ConnectError("TLS"), ssl.SSLCertVerificationError(), "SSL_CERT_FILE"),
        (httpx2.ConnectError("DNS"), OSError("unknown host"), r"failed \(unknown host\).*HF_HOME"),
        (httpx2.ReadTimeout("timed out"), None, r"failed \(timed out\)"),
        (OSError(errno.ENOSPC, "No space left on device"), None, "is full"),
        (OSError(errno.EROFS, "Read-only file system"), None, "is not writable"),
    ],
)
def test_backbone_error_reports_download_failure_cause(mock_hub, error, cause, expected):
    mock_hub(make_failing_handler(error, cause))
    with pytest.raises(ModelError, match=f"config.json of 'some/encoder'.*{expected}"):
        Backbone("some/encoder")


@pytest.mark.parametrize(
    ("status", "code", "expected"),
    [
        (404, "RepoNotFound", "No directory or public model"),
        (403, "GatedRepo", "is gated"),
        (404, "RevisionNotFound", "that revision"),
        (404, "EntryNotFound", "lacks config.json"),
        (503, "", "503"),
    ],
)
def test_backbone_error_describes_http_error_response(mock_hub, status, code, expected):
    mock_hub(lambda _: httpx2.Response(status, headers={"X-Error-Code": code}))
    with pytest.raises(ModelError, match=expected):
        Backbone("some/encoder")


def test_backbone_error_reports_offline_mode(mock_hub, monkeypatch):
    mock_hub(lambda _: pytest.fail("A request was sent."))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelError, match="Offline mode is on"):
        Backbone("some/encoder")


def test_backbone_error_reports_unreachable_proxy_without_password(mock_hub, monkeypatch):
    mock_hub(make_failing_handler(httpx2.ConnectError("refused")))
    proxies = {"https": "http://user:secret@proxy.invalid"}
    monkeypatch.setattr("spacy_stance.encoder.download_errors.getproxies", lambda: proxies)
    with pytest.raises(ModelError, match="HTTPS_PROXY") as exception_info:
        Backbone("some/encoder")
    assert "secret" not in str(exception_info.value)


def test_backbone_preserves_hub_timeout(backbone, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 10**9)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda _, file, **__: backbone / file)
    assert Backbone("some/encoder").directory == backbone
    assert constants.HF_HUB_ETAG_TIMEOUT == 10**9


def test_verify_sha256_hashes_once_and_detects_later_corruption(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_cache, "get_cache_directory", lambda: tmp_path)
    path = tmp_path / "weights"
    path.write_bytes(b"weights")
    expected, stat = disk_cache.compute_sha256([path]), path.stat()
    assert disk_cache.verify_sha256([path], expected)
    assert not disk_cache.verify_sha256([path], "0" * 64)
    with monkeypatch.context() as patch:
        patch.delattr(disk_cache, "compute_sha256")
        assert disk_cache.verify_sha256([path], expected)
    path.write_bytes(b"wei\0\0ts")
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert not disk_cache.verify_sha256([path], expected)


def test_verify_sha256_schedules_status_message_only_for_first_hash(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_cache, "get_cache_directory", lambda: tmp_path)
    monkeypatch.setattr(disk_cache, "print_message_after_delay", print_message := MagicMock())
    (path := tmp_path / "weights").write_bytes(b"weights")
    for _ in range(2):
        assert disk_cache.verify_sha256([path], disk_cache.compute_sha256([path]))
    print_message.assert_called_once_with("Verifying the model's checksum. This happens once.")


@pytest.mark.parametrize(("delay", "expected"), [(0, "Waiting.\n"), (3600, "")])
def test_print_message_after_delay_prints_only_after_timer_expires(
    delay, expected, monkeypatch, capsys
):
    monkeypatch.setattr(delayed_message, "MESSAGE_DELAY_SECONDS", delay)
    with delayed_message.print_message_after_delay("Waiting.") as timer:
        if not delay:
            timer.join()
    assert capsys.readouterr().err == expected
