"""Options that are declared once, as the fields of a dataclass, and offered by every interface."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache
from inspect import Parameter
from typing import Any, Literal, TypeVar, get_args, get_origin

from .errors import SettingsError

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class About:
    """Describes an option, in its `Annotated` type.

    Attributes
    ----------
    meaning : str
        For docstrings, `--help` and tooltips.
    allowed : str
        Ends the sentence "It must be". Choices and flags need none.
    limits : (float, float), optional
        The lowest and highest value of a number, or of each number of a range.
    holds : callable, optional
        A further condition on a value that is not None.
    """

    meaning: str
    allowed: str = ""
    limits: tuple[float, float] | None = None
    holds: Callable[[Any], bool] | None = None


@dataclass(frozen=True)
class Option:
    """One field of a settings class."""

    name: str
    kind: Any
    default: Any
    about: About

    @property
    def parameter(self) -> Parameter:
        return Parameter(self.name, Parameter.KEYWORD_ONLY, default=self.default, annotation=self.kind)

    @property
    def choices(self) -> tuple[str, ...]:
        return get_args(self.kind) if get_origin(self.kind) is Literal else ()

    @property
    def allowed(self) -> str:
        if self.choices:
            return "one of " + ", ".join(self.choices)
        if self.about.limits is None:
            return self.about.allowed or "true or false"
        low, high = self.about.limits
        return f"{self.about.allowed} from {low:,} to {high:,}"

    def checked(self, value: Any, called: str = "") -> Any:
        """The value as the option's own type, or else an error that names the option as it is `called`."""
        try:
            converted = _adapter(self.kind).validate_python(value)
            if converted is None or self._admits(converted):
                return converted
        except ValueError:
            pass
        raise SettingsError(f"{called or self.name} must be {self.allowed}, not {value!r}.")

    def _admits(self, value: Any) -> bool:
        if self.about.limits is not None:
            low, high = self.about.limits
            if not all(low <= number <= high for number in (value if isinstance(value, tuple) else [value])):
                return False
        return self.about.holds is None or self.about.holds(value)


class Settings:
    """The base of frozen dataclasses whose fields are options."""

    def __post_init__(self) -> None:
        kind: type = type(self)
        for name, option in options_of(kind).items():
            if (value := getattr(self, name)) is not option.default:
                object.__setattr__(self, name, option.checked(value))


@cache
def options_of(settings: type) -> dict[str, Option]:
    """The options of a settings class, by name."""
    return {
        field.name: Option(field.name, get_args(field.type)[0], field.default, get_args(field.type)[1])
        for field in fields(settings)
    }


def takes(*settings: type) -> Callable[[Function], Function]:
    """Spell out a function's `**options` in its signature and its docstring, for `help` and for completion."""

    def decorate(function: Function) -> Function:
        signature = inspect.signature(function)
        own = signature.parameters
        options = [option for kind in settings for name, option in options_of(kind).items() if name not in own]
        kept = [parameter for parameter in own.values() if parameter.kind is not Parameter.VAR_KEYWORD]
        added = [option.parameter for option in options]
        vars(function)["__signature__"] = signature.replace(parameters=kept + added)
        function.__doc__ = (inspect.getdoc(function) or "").replace("**options", "\n".join(map(_documented, options)))
        return function

    return decorate


def _documented(option: Option) -> str:
    kind = "{" + ", ".join(map(repr, option.choices)) + "}" if option.choices else option.allowed
    return f"{option.name} : {kind}, default {option.default!r}\n    {option.about.meaning}"


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter  # here, so that `gabor-parts --help` starts quickly

    return TypeAdapter(kind)
