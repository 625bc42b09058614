"""Serve SmolLM2-1.7B through Ollama on loopback, run a command, and stop the server.

    python tests/live/serve.py pytest -m live

The command finds the model in CLOSELOOP_BASE_URL and CLOSELOOP_MODEL. The first run needs
micromamba and about 10 GB of disk. 3 GB stay in ~/.cache/closeloop-live, and the downloaded
checkpoint's 3 GB in Hugging Face's cache.
"""

import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

MODEL = "smollm2"
CHECKPOINT = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "closeloop-live")
PROGRAMS = {"llama": "llama.cpp=9222=cpu*", "ollama": "ollama=0.24.0=cpu*"}


def run(*command, **options):
    subprocess.run([str(word) for word in command], check=True, cwd=HOME, **options)


def install():
    HOME.mkdir(parents=True, exist_ok=True)
    for name, package in PROGRAMS.items():
        if not (HOME / name / "bin").exists():
            if not shutil.which("micromamba"):
                sys.exit("The local model needs micromamba on the PATH, to install Ollama.")
            run("micromamba", "create", "-qy", "-p", HOME / name, "-c", "conda-forge", package)
    if not (HOME / "smollm2.gguf").exists():
        print("Fetching and converting the model, once.", flush=True)
        # Ollama's own import of this checkpoint tokenises wrongly.
        run(sys.executable, "-m", "venv", "convert")
        run("convert/bin/pip", "install", "-q", "gguf", "huggingface_hub", "numpy")
        run(
            "convert/bin/python",
            Path(__file__).resolve().with_name("to_gguf.py"),
            CHECKPOINT,
            "bf16.gguf",
        )
        with (HOME / "quantise.log").open("wb") as log:
            run("llama/bin/llama-quantize", "bf16.gguf", "quantised.gguf", "Q4_0", stderr=log)
        (HOME / "bf16.gguf").unlink()
        (HOME / "quantised.gguf").rename(HOME / "smollm2.gguf")


@contextmanager
def serving():
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    env = os.environ | {
        "OLLAMA_HOST": host,
        "OLLAMA_NO_CLOUD": "1",
        "OLLAMA_MODELS": str(HOME / "models"),
    }
    ollama = HOME / "ollama/bin/ollama"
    with (HOME / "server.log").open("wb") as log:
        server = subprocess.Popen([ollama, "serve"], env=env, stdout=log, stderr=log)
    try:
        wait_for(f"http://{host}/api/version")
        # One thread: more are far slower while the tests use the other cores.
        settings = "FROM ./smollm2.gguf\nPARAMETER num_thread 1\nPARAMETER num_ctx 4096\n"
        (HOME / "Modelfile").write_text(settings)
        run(ollama, "create", MODEL, "-f", "Modelfile", env=env, capture_output=True)
        yield f"http://{host}/v1"
    finally:
        server.terminate()
        server.wait()


def wait_for(url):
    for _ in range(300):
        with suppress(OSError), urllib.request.urlopen(url, timeout=1):
            return
        time.sleep(0.2)
    sys.exit(f"Ollama did not start; see {HOME / 'server.log'}")


def main():
    install()
    with serving() as url:
        env = os.environ | {"CLOSELOOP_BASE_URL": url, "CLOSELOOP_MODEL": MODEL}
        return subprocess.run(sys.argv[1:], env=env).returncode


if __name__ == "__main__":
    sys.exit(main())
