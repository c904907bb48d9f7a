import os
import shutil
import subprocess
from importlib.util import find_spec

import pytest

MODEL = os.environ.get("FARHAND_TEST_VOICE_MODEL", "")
pytestmark = pytest.mark.skipif(
    not (MODEL and find_spec("faster_whisper") and shutil.which("espeak-ng") and shutil.which("opusenc")),
    reason="needs the extra `voice`, espeak-ng, opusenc and a model's folder in FARHAND_TEST_VOICE_MODEL",
)


async def test_a_voice_note_is_heard_and_junk_is_named(anywhere, world, model, env, tmp_path):
    env["FARHAND_VOICE__MODEL"] = MODEL
    await world.restart()
    subprocess.run(
        ["espeak-ng", "-s130", "-w", tmp_path / "n.wav", "Please write a letter today"], check=True
    )
    subprocess.run(["opusenc", "--quiet", tmp_path / "n.wav", tmp_path / "n.ogg"], check=True)
    heard = await anywhere.ask("", "Heard: ", voice=(tmp_path / "n.ogg").read_bytes())
    await anywhere.sees("Done.")
    assert "letter" in heard.text and "letter" in model.prompts[0]
    await anywhere.ask("", "not audio", voice=b"junk" * 100)
