"""The templates of the C file and the report."""

from collections.abc import Callable
from typing import Any

import jinja2


def render(template: str, filters: dict[str, Callable[..., Any]], **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("alnhdl.export"),
        autoescape=jinja2.select_autoescape(["html"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= filters
    return environment.get_template(template).render(values)
