"""Tells from a file's path in the estate, which is its key in the bucket, what it holds."""

from grantkeeper.estate.types import DOCUMENTS_PREFIX

SUFFIXES = (".yaml", ".yml", ".json")


def is_desired_key(key: str) -> bool:
    """Whether it holds documents, or teams and lists. Hidden files, such as an editor's, do not."""
    return (
        key.startswith(DOCUMENTS_PREFIX)
        and key.lower().endswith(SUFFIXES)
        and bool((parts := key.split("/"))[1])
        and not any(part.startswith(".") for part in parts)
    )


def is_document_key(key: str) -> bool:
    """Whether it is `desired/<connection>/**/*.yaml`."""
    return key.count("/") > 1 and is_desired_key(key)


def is_shared_key(key: str) -> bool:
    """Whether it is `desired/*.yaml`, which holds teams and lists."""
    return key.count("/") == 1 and is_desired_key(key)
