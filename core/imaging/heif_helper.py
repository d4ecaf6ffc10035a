"""The program that `heif.py` runs. It answers on standard output, and ends with its input or with a fault."""

import faulthandler
import io
import json
import signal
import sys
from typing import IO

LENGTH_BYTES = 8
MAX_SECONDS = 60  # for one image; 48 megapixels take about one


def send(pipe: IO[bytes], *parts: bytes) -> None:
    for part in parts:
        pipe.write(len(part).to_bytes(LENGTH_BYTES))
        pipe.write(part)
    pipe.flush()


def receive(pipe: IO[bytes]) -> bytes:
    return _exactly(pipe, int.from_bytes(_exactly(pipe, LENGTH_BYTES)))


def _exactly(pipe: IO[bytes], count: int) -> bytes:
    if len(data := pipe.read(count)) < count:
        raise EOFError
    return data


def main() -> None:
    import pillow_heif
    from PIL import Image

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C lets the server finish its requests
    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    Image.MAX_IMAGE_PIXELS = None  # the caller has a limit of its own, and asks for the header first
    send(sys.stdout.buffer, b"ready")
    while True:
        what, file = receive(sys.stdin.buffer), receive(sys.stdin.buffer)
        faulthandler.dump_traceback_later(MAX_SECONDS, exit=True)
        with Image.open(io.BytesIO(file), formats=["HEIF"]) as image:
            header = {"size": image.size, "mode": image.mode, "media_type": image.get_format_mimetype()}
            if nclx := image.info.get("nclx_profile"):
                header["cicp"] = nclx["color_primaries"], nclx["transfer_characteristics"]
            profile = image.info.get("icc_profile") or b""
            pixels = image.tobytes() if what == b"pixels" else b""
        faulthandler.cancel_dump_traceback_later()
        send(sys.stdout.buffer, json.dumps(header).encode(), profile, pixels)
        del file, image, pixels


if __name__ == "__main__":
    main()
