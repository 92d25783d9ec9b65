"""Running on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from joblib import parallel_config

from vim.cli.files.libraries import needs_extra
from vim.cli.messages import say


@contextmanager
def workers(address: str | None) -> Iterator[None]:
    """Send fits to the scheduler at ``address``; without one, leave them on this machine."""
    if address is None:
        yield
        return
    with needs_extra("--scheduler", "dask"):
        from distributed import Client

    say(f"Connecting to {address}.")
    try:
        client = Client(address)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"No Dask scheduler answers at {address} ({error}); give the address that "
            "`dask scheduler` printed, or leave out --scheduler."
        ) from None
    with client:
        if not client.nthreads():  # A queue such as Slurm's may take a while to start them.
            say("Waiting for the cluster's first worker; Ctrl-C stops.")
            client.wait_for_workers(1)
        with parallel_config(backend="dask"):
            yield
