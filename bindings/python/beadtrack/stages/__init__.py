"""Alignment, pixel repair, restoration, deconvolution and the FFT, on the CPU or a GPU.

Arrays are numpy's, or CuPy's, which stay on their GPU. `import beadtrack` does not load this module, because it links
FFTW, which is under the GPL.
"""

from beadtrack.stages._alignment import Aligner, Pose, align, class_averages, unwarp, warp
from beadtrack.stages._compute import Compute
from beadtrack.stages._fft import fftn, fftshift, ifftn, ifftshift
from beadtrack.stages._repair import Repaired, find_contaminated_pixels, mean_squared_error, repair_pixels
from beadtrack.stages._volumes import Deconvolved, Restored, deconvolve, gaussian_psf, restore, restore_stack

__all__ = [
    "Aligner",
    "Compute",
    "Deconvolved",
    "Pose",
    "Repaired",
    "Restored",
    "align",
    "class_averages",
    "deconvolve",
    "fftn",
    "fftshift",
    "find_contaminated_pixels",
    "gaussian_psf",
    "ifftn",
    "ifftshift",
    "mean_squared_error",
    "repair_pixels",
    "restore",
    "restore_stack",
    "unwarp",
    "warp",
]
