"""The pixels' offsets and gains."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beadtrack import _core
from beadtrack._frames import Frames, Recording, open_source
from beadtrack._support import Error


class Calibration:
    """Each pixel becomes (raw + offset) * gain.

    Give `dark` and `flat` recordings, whose means are subtracted and divided out and whose dead and hot pixels are
    ignored from then on; or `offset` and `gain` images, where a NaN gain marks a defect. One of a pair is enough.
    """

    def __init__(
        self,
        *,
        dark: Recording | None = None,
        flat: Recording | None = None,
        offset: Recording | None = None,
        gain: Recording | None = None,
    ) -> None:
        self._dark_and_flat = dark is not None or flat is not None
        if self._dark_and_flat and (offset is not None or gain is not None):
            raise Error("a calibration takes dark and flat, or offset and gain, but no mixture")
        supplied = {"dark": dark, "flat": flat} if self._dark_and_flat else {"offset": offset, "gain": gain}
        self._means: list[NDArray[np.float32] | None] = [
            None if frames is None else open_source(frames).mean() for frames in supplied.values()
        ]
        self._text = ", ".join(f"{role}: {_name_of(frames)}" for role, frames in supplied.items() if frames is not None)
        self.__setstate__({})

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_native"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._native = _core.make_calibration(self._means[0], self._means[1], self._dark_and_flat)

    def __repr__(self) -> str:
        return f"<Calibration {self._text}>"


def _name_of(frames: Recording) -> str:
    path = frames.path if isinstance(frames, Frames) else frames
    return os.fsencode(path).decode(errors="replace") if isinstance(path, str | os.PathLike) else "an array"
