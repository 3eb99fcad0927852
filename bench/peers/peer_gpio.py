"""geoparquet-io's convert command, without the repair of geometries that no other tool does."""

from common import Job, serve
from geoparquet_io.cli.main import cli


def build(job: Job) -> None:
    arguments = ["convert", "geoparquet", job.input, job.output, "--geoparquet-version", "1.1"]
    arguments += ["--compression-level", "3", "--row-group-size", "122880", "--no-repair-geometry"]
    if job.format == "csv":
        arguments += ["--lon-column", job.x, "--lat-column", job.y] if job.x else ["--wkt-column", "wkt"]
    cli(arguments, standalone_mode=False)


serve(build=build)
