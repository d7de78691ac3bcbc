"""What the other modules share. The extension imports this one."""

import os
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

PathLike: TypeAlias = str | os.PathLike[str]
Records: TypeAlias = NDArray[np.void]
Progress: TypeAlias = Callable[[int, int], object]

_Settings = TypeVar("_Settings")


class Error(Exception):
    """Bad settings, bad input or a device fault. The text names the cause."""

    __module__ = "beadtrack"


class Notice(UserWarning):
    """Something that the user should know, such as a failed GPU or a recording that was cut short."""

    __module__ = "beadtrack"


def notify(text: bytes) -> None:
    warnings.warn(text.decode(errors="replace"), Notice, stacklevel=3)


def configure(settings: _Settings, options: Mapping[str, Any]) -> _Settings:
    """Set the extension's settings from keyword arguments. None leaves the default."""
    for name, value in options.items():
        field = getattr(type(settings), name, None)
        if not isinstance(field, property) or field.fset is None:
            raise TypeError(f"unexpected keyword argument '{name}'")
        if value is not None:
            try:
                setattr(settings, name, value.item() if isinstance(value, np.generic) else value)
            except TypeError:
                raise TypeError(f"{name} cannot be {value!r}") from None
    return settings


def spare_inputs(output: PathLike, inputs: Iterable[object]) -> None:
    """Refuse an output that is one of the input files."""
    for supplied in inputs:
        if isinstance(supplied, str | os.PathLike) and Path(output).exists() and Path(supplied).exists():  # noqa: SIM102
            if Path(supplied).samefile(output):
                raise Error(f"{output}: the output is also an input; choose another name")
