"""Diagnoses a failed download from the Hugging Face Hub."""

import errno
import ssl
from collections.abc import Iterator
from urllib.request import getproxies

import httpx2
from huggingface_hub import constants, errors

_OFFLINE_HINT = (
    "For a machine without a connection, run 'spacy-stance download' on another one with an output "
    "directory, copy that directory here, and set HF_HOME to it."
)


def format_download_error(error: BaseException) -> str:
    """Return an error message with the cause of `error` and a troubleshooting hint.

    Args:
        error: The exception from `hf_hub_download`.
    """
    chain = list(_iter_causes(error))

    def has_cause(*types: type[BaseException]) -> bool:
        return any(isinstance(cause, types) for cause in chain)

    error_numbers = {cause.errno for cause in chain if isinstance(cause, OSError)}
    if has_cause(errors.OfflineModeIsEnabled):
        return f"Offline mode is on. Unset HF_HUB_OFFLINE and TRANSFORMERS_OFFLINE. {_OFFLINE_HINT}"
    if has_cause(ssl.SSLCertVerificationError):
        return (
            f"The TLS certificate of {constants.ENDPOINT} is not trusted. If your network inspects "
            "traffic, set SSL_CERT_FILE to the file with its root certificate."
        )
    if error_numbers & {errno.ENOSPC, errno.EDQUOT}:
        return f"The disk of '{constants.HF_HUB_CACHE}' is full. Free some space, or set HF_HOME."
    if has_cause(errors.GatedRepoError):
        return "The model is gated. Accept its terms on its page, and set HF_TOKEN."
    if has_cause(errors.RepositoryNotFoundError, errors.HFValidationError):
        return "No directory or public model has that name. For a private model, set HF_TOKEN."
    if has_cause(errors.RevisionNotFoundError):
        return "The model does not have that revision."
    is_unreachable = has_cause(httpx2.ConnectError, httpx2.ConnectTimeout)
    # The proxy's URL may contain a password, so the message omits the URL.
    if has_cause(httpx2.ProxyError) or (is_unreachable and getproxies().keys() & {"https", "all"}):
        return "The proxy is unreachable or refused the request. Check HTTPS_PROXY and ALL_PROXY."
    if has_cause(httpx2.TransportError):
        return f"The connection to {constants.ENDPOINT} failed ({chain[-1]}). {_OFFLINE_HINT}"
    if error_numbers & {errno.EACCES, errno.EPERM, errno.EROFS}:
        return f"'{constants.HF_HUB_CACHE}' is not writable. Set HF_HOME to a directory that is."
    return f"{type(chain[-1]).__name__}: {chain[-1]}"


def _iter_causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield `error`, and then each exception in its `__cause__` or `__context__` chain."""
    visited = set()
    while error is not None and id(error) not in visited:
        visited.add(id(error))
        yield error
        error = error.__cause__ or error.__context__
