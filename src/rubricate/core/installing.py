"""What to tell a user who lacks an optional package.

A hint names an extra's packages, never `rubricate[extra]`. The project is not on PyPI, so a pip that does not see this
installation would fetch whatever has that name there.
"""

import re
from importlib.util import find_spec

from rubricate.core.errors import UsageError


def needs_package(what: str, package: str) -> str:
    return f"{what} needs one more package. Install it with `pip install {package}`."


def needs_extra(what: str, extra: str, cause: object) -> str:
    packages = " ".join(f'"{one}"' for one in _requirements(extra))
    hint = f" Install it with `pip install {packages}`." if packages else ""
    return f'{what} needs the extra "{extra}" ({cause}).{hint}'


def require_extra(what: str, extra: str, *modules: str) -> None:
    """Raises UsageError unless `modules` are installed. Imports none of them."""
    if missing := [name for name in modules if find_spec(name) is None]:
        raise UsageError(needs_extra(what, extra, f"{', '.join(missing)} not found"))


def _requirements(extra: str) -> list[str]:
    """As this installation declares them. Source that was never installed declares none."""
    from importlib.metadata import PackageNotFoundError, requires

    try:
        declared = requires("rubricate") or []
    except PackageNotFoundError:
        return []
    pattern = re.compile(f"(.+?)(?:;| and) extra == '{extra}'")
    return [found[1] for found in map(pattern.fullmatch, declared) if found]
