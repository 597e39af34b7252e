"""Download of single files from the Hugging Face Hub, and errors for failed downloads."""

from pathlib import Path

from slidcli.errors import InputError

# The HTTP client passes its timeout to poll(), which overflows above 24 days.
MAX_TIMEOUT_SECONDS = 24 * 3600


def fetch_hub_file(
    repository: str,
    revision: str | None,
    file_name: str,
    description: str,
    hint: str,
    *,
    refresh: bool = False,
) -> Path | None:
    """Return the cached path of `file_name`, or None if `repository` has no such file.

    Args:
        repository: The ID of the repository on the Hub.
        revision: A commit, branch or tag, or None for the default branch.
        file_name: The path of the file in the repository.
        description: Names the download in the error message.
        hint: The suggested fix in the error message.
        refresh: Download even if the file is cached. Otherwise only a cache miss uses the network.

    Raises:
        InputError: The download fails.
    """
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        path = None if refresh else try_to_load_from_cache(repository, file_name, revision=revision)
        if path is None:
            _limit_timeouts()
            path = hf_hub_download(repository, file_name, revision=revision, force_download=refresh)
    except Exception as error:  # the client raises exceptions from several libraries
        if _is_missing_file(error):
            return None
        cause = "the Hugging Face Hub is unreachable" if refresh else error
        raise make_download_error(description, cause, hint) from None
    return Path(path) if isinstance(path, str) else None


def _limit_timeouts() -> None:
    """Cap the client's timeouts. Its environment variables override any argument."""
    from huggingface_hub import constants

    for setting in ("HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
        setattr(constants, setting, min(getattr(constants, setting), MAX_TIMEOUT_SECONDS))


def _is_missing_file(error: Exception) -> bool:
    """Return whether `error` is an HTTP 404. From a mirror, it arrives as a network error."""
    from huggingface_hub.errors import RemoteEntryNotFoundError

    response = getattr(error.__cause__, "response", None)
    status_code = getattr(response, "status_code", 0)
    is_mirror_404 = isinstance(error, FileNotFoundError) and status_code == 404
    return isinstance(error, RemoteEntryNotFoundError) or is_mirror_404


def make_download_error(description: str, cause: Exception | str, hint: str) -> InputError:
    """Create the error for downloading `description`, with `hint` and one line of `cause`."""
    cause_text = str(cause).strip()
    summary = cause_text.splitlines()[0] if cause_text else type(cause).__name__
    return InputError(f"Cannot download {description}: {summary.rstrip('.')}. {hint}")
