"""Voice notes as a phone records them, spoken by espeak-ng."""

import os
import shutil
import subprocess
from importlib.util import find_spec

MODEL = os.environ.get("FARHAND_TEST_VOICE_MODEL", "")
CAN_HEAR = MODEL and find_spec("faster_whisper") and shutil.which("espeak-ng") and shutil.which("opusenc")


def spoken(words, folder):
    subprocess.run(["espeak-ng", "-s130", "-w", folder / "note.wav", words], check=True)
    subprocess.run(["opusenc", "--quiet", folder / "note.wav", folder / "note.ogg"], check=True)
    return (folder / "note.ogg").read_bytes()
