"""Tracks a long recording in parts on a Dask cluster, and merges them.

    python track_with_dask.py movie.tif lut.h5 traces.h5 --parts 100 --scheduler tcp://HOST:8786

The workers must see the files under the same names. Without --scheduler, a cluster is started on this machine.
"""

import argparse
from pathlib import Path

from distributed import Client

import beadtrack


def track_part(recording: Path, tables: Path, directory: Path, index: int, parts: int, threads: int) -> Path:
    path = directory / f"{index}_of_{parts}.h5"
    # Dask runs a task again if its worker dies.
    beadtrack.track_to_file(recording, tables, path, part=(index, parts), threads=threads, overwrite=True)
    return path


def connect(scheduler: str | None, workers: int | None) -> Client:
    if scheduler:
        return Client(scheduler)
    # It can be reached from this machine only.
    return Client(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("recording", "tables", "output"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--parts", type=int, required=True)
    parser.add_argument("--scheduler", help="the address of a running cluster")
    parser.add_argument("--workers", type=int, help="of the local cluster; by default one a core")
    parser.add_argument("--threads", type=int, default=1, help="for each task")
    supplied = parser.parse_args()

    # The parts stay there, so that nothing is lost if the merge refuses one.
    directory = supplied.output.with_suffix(".parts")
    if supplied.output.exists() or directory.exists():
        parser.error(f"{supplied.output} or {directory} exists")
    directory.mkdir()
    with connect(supplied.scheduler, supplied.workers) as client:
        tasks = [
            client.submit(
                track_part, supplied.recording, supplied.tables, directory, index, supplied.parts, supplied.threads
            )
            for index in range(supplied.parts)
        ]
        merged = beadtrack.merge(client.gather(tasks), supplied.output)
    print(f"Wrote {supplied.output}: {len(merged.frames)} frames; the parts in {directory} can be deleted")


if __name__ == "__main__":
    main()
