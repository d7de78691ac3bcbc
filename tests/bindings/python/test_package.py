import subprocess
import sys

import pytest

import beadtrack


def test_the_typed_options_are_those_of_the_modules():
    from beadtrack import _beads, _core, _setup, _stages, _tables, _traces
    from beadtrack.stages import _alignment, _repair, _volumes

    for options, settings, handled_in_python in [
        (_beads.FinderOptions, _core.FinderSettings, {"roi_px"}),
        (_tables.BuildOptions, _core.BuildSettings, {"roi_px", "calibration"}),
        (_tables.TableImportOptions, _core.TableImport, set()),
        (_traces.TraceImportOptions, _core.TraceImport, set()),
        (_setup.TrackerOptions, _core.Setup, {"table_of", "calibration_text", "stages"}),
        (_alignment.AlignOptions, _stages.AlignSettings, set()),
        (_repair.RepairOptions, _stages.RepairSettings, set()),
        (_volumes.RestoreOptions, _stages.RestoreSettings, set()),
        (_volumes.DeconvolveOptions, _stages.DeconvolveSettings, set()),
    ]:
        fields = {name for name, field in vars(settings).items() if isinstance(field, property)}
        assert fields ^ options.__optional_keys__ == handled_in_python


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_tracking_loads_no_fft_library(sample):
    script = f"""
import beadtrack
beadtrack.track({str(sample / "movie.tif")!r}, beads=[(32, 32)], roi_px=48)
print(open("/proc/self/maps").read())
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "beadtrack/_core" in loaded
    assert not any(name in loaded for name in ("libfftw", "libcufft", "_stages", "libQt", "libopencv"))


def test_the_version_is_the_programs(program, root):
    assert program(root, "--version").stdout.split() == ["beadtrack", beadtrack.__version__]
