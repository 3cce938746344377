"""The store in an S3 bucket, which lets every process run on a machine of its own."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from boto3.exceptions import RetriesExceededError
from boto3.s3.transfer import TransferConfig
from botocore import exceptions
from botocore.config import Config
from storages.backends.s3 import S3Storage

from foldstack_platform.files.backends import Store

UNREACHABLE = (exceptions.ConnectionError, exceptions.HTTPClientError, RetriesExceededError)
PARTS_IN_MEMORY = 4  # of 8 MB each


class BucketStorage(S3Storage, Store):
    def get_default_settings(self) -> dict[str, Any]:
        transfers = TransferConfig(max_concurrency=PARTS_IN_MEMORY)
        transfers.max_in_memory_upload_chunks = transfers.max_in_memory_download_chunks = PARTS_IN_MEMORY
        return super().get_default_settings() | {
            # botocore's own defaults would keep a web thread waiting on a dead store for five minutes.
            "client_config": Config(
                connect_timeout=3,
                read_timeout=20,
                retries={"mode": "standard", "total_max_attempts": 2},
                tcp_keepalive=True,
                # Several S3 servers refuse boto3's newer checksums. The signature or TLS already covers the bytes.
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
            ),
            "transfer_config": transfers,
            "max_memory_size": 1 << 20,  # the default, 0, keeps a whole download in memory
            "file_overwrite": True,  # names are never reused, so asking first would only cost a round trip
            "object_parameters": {"ContentType": "application/octet-stream"},  # not what the uploader claimed
        }

    @property
    def bucket(self) -> Any:
        """The stock property shares one boto3 resource between threads, which boto3 does not allow."""
        if not hasattr(self._connections, "bucket"):
            self._connections.bucket = self.connection.Bucket(self.bucket_name)
        return self._connections.bucket

    def listing(self) -> Iterator[tuple[str, float]]:
        prefix = self._normalize_name("")
        pages = self.connection.meta.client.get_paginator("list_objects_v2")
        for page in pages.paginate(Bucket=self.bucket_name, Prefix=prefix):
            for entry in page.get("Contents", ()):
                yield entry["Key"].removeprefix(prefix), entry["LastModified"].timestamp()

    def copy_to(self, name: str, path: Path) -> None:
        self.bucket.download_file(self._normalize_name(name), str(path), Config=self.transfer_config)

    def stream(self, name: str) -> tuple[IO[bytes], int]:
        stored = self.connection.meta.client.get_object(Bucket=self.bucket_name, Key=self._normalize_name(name))
        return stored["Body"], stored["ContentLength"]

    def ping(self) -> None:
        self.connection.meta.client.head_bucket(Bucket=self.bucket_name)

    def is_outage(self, error: BaseException) -> bool:
        if isinstance(error, exceptions.ClientError):
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            return status >= 500 or status == 429
        return isinstance(error, UNREACHABLE)
