"""gzip, bzip2, xz and Zstandard."""

import bz2
import lzma
import re
import sys
from typing import IO, Any, Literal

SIGNATURES = {
    ".gz": rb"\x1f\x8b\x08",
    ".bz2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    ".xz": rb"\xfd7zXZ\0",
    ".zst": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # pzstd starts with a skippable frame
}


def compression_of(head: bytes) -> str | None:
    """The suffix, such as `.gz`, of the compression that a file's first bytes show, if any."""
    return next((suffix for suffix, magic in SIGNATURES.items() if re.match(magic, head)), None)


def open_compressed(file: IO[bytes], suffix: str, mode: Literal["rb", "wb"]) -> Any:
    """Closing the result leaves `file` open."""
    if suffix == ".gz":
        from zlib_ng import gzip_ng

        return gzip_ng.GzipNGFile("", mode, 6, file, mtime=0)  # type: ignore[no-untyped-call]
    if suffix != ".zst":
        return bz2.BZ2File(file, mode) if suffix == ".bz2" else lzma.LZMAFile(file, mode)
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    if mode == "wb":
        return zstd.ZstdFile(file, mode, options={zstd.CompressionParameter.checksum_flag: 1})
    window = zstd.DecompressionParameter.window_log_max  # as `zstd --long=31` needs
    return zstd.ZstdFile(file, mode, options={window: window.bounds()[1]})
