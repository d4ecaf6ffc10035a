import os
import subprocess
import sys

SWITCHES = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY")
# It ends the process just before ONNX Runtime would be loaded, so that even a failing run reports nothing.
SCRIPT = f"""
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(*map(os.environ.get, {SWITCHES}), flush=True)
        os._exit(0)

sys.addaudithook(watch)
import foveate.core.nn.graph
"""


def test_the_libraries_telemetry_is_off_before_they_load():
    environment = {name: value for name, value in os.environ.items() if name not in SWITCHES}
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment).split() == [b"1", b"1"]
