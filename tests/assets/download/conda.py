"""Fetches a package from conda-forge with rattler, its client library.

conda.py download FILE ARCHIVE
conda.py unpack ARCHIVE FOLDER
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Channel
from rattler.networking import Client
from rattler.networking.middleware import RetryMiddleware
from rattler.package_streaming import download_to_path, extract

TIMEOUT_SECONDS = 30 * 60

match sys.argv[1:]:
    case ["download", file, archive]:
        url = f"{Channel('conda-forge').base_url}linux-64/{file}"
        client = Client([RetryMiddleware(3)], timeout=TIMEOUT_SECONDS)
        asyncio.run(download_to_path(client, url, Path(archive)))
    case ["unpack", archive, folder]:
        extract(Path(archive), Path(folder))
    case _:
        sys.exit(__doc__)

# rattler's threads can crash an interpreter that is shutting down, so skip the shutdown.
os._exit(0)
