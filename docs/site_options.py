"""Gives the API reference the options that `options.takes` writes into a docstring on import."""

import inspect
import pkgutil

import griffe


class SpellOutOptions(griffe.Extension):
    def on_function_instance(self, *, func: griffe.Function, **_: object) -> None:
        if func.docstring and any(each.callable_path.endswith("options.takes") for each in func.decorators):
            func.docstring.value = inspect.getdoc(pkgutil.resolve_name(func.path))
