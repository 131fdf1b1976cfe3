"""Rendering a template as a self-contained HTML file with a strict content security policy."""

import base64
import hashlib
import re
from collections.abc import Mapping
from fnmatch import fnmatch
from importlib.resources import files
from pathlib import Path

import jinja2
from markupsafe import Markup

from regard._core.errors import OutputError
from regard._core.files import atomic_write
from regard._version import __version__

PAGE_SUFFIXES = (".html", ".htm")

# Control characters and lone surrogates are invalid in HTML, and direction overrides would reorder
# the page's own text.
_UNSAFE_CHARACTERS = re.compile("[\x00-\x08\x0b\x0e-\x1f\x7f-\x9f\ud800-\udfff\u202d\u202e]")


def write_page(
    path: Path, name: str, context: Mapping[str, object], *, package: str = __package__
) -> None:
    """Render the template `name`.html, with `name`.css and the scripts `name`*.js inlined.

    These files are read from the `assets` directory of `package`.
    """
    if path.suffix.lower() not in PAGE_SUFFIXES:
        raise OutputError(f"{path} is not a name for a web page. End it with .html.")
    style, script = (
        _read_assets(__package__, "page.css") + _read_assets(package, f"{name}.css"),
        _read_assets(package, f"{name}*.js"),
    )
    policy = (
        f"default-src 'none'; style-src {_compute_csp_hash(style)}; "
        f"script-src {_compute_csp_hash(script)}; base-uri 'none'; form-action 'none'"
    )
    template = _create_environment(package).get_template(f"{name}.html")
    page_context = {"style": Markup(style), "script": Markup(script), "policy": policy}
    with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
        for chunk in template.generate({**context, **page_context, "version": __version__}):
            file.write(replace_unsafe_characters(chunk).encode())


def replace_unsafe_characters(text: str) -> str:
    return _UNSAFE_CHARACTERS.sub("\ufffd", text)


def _create_environment(package: str) -> jinja2.Environment:
    loaders = [jinja2.PackageLoader(name, "assets") for name in (package, __package__)]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= {
        "number": "{:,}".format,
        "percent": format_percent,
        "counted": format_count,
        "heading": lambda name: name.capitalize() if name.islower() else name,
    }
    return environment


def format_percent(share: float) -> str:
    """Format `share` as a whole percentage, without rounding to 0% or 100%."""
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _read_assets(package: str, pattern: str) -> str:
    """Concatenate the assets that match `pattern`, sorted by name."""
    assets = sorted((files(package) / "assets").iterdir(), key=lambda asset: asset.name)
    return "".join(
        asset.read_text(encoding="utf-8") for asset in assets if fnmatch(asset.name, pattern)
    )


def _compute_csp_hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
