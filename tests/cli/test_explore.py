import signal
import subprocess
import sys

import httpx
import pytest

pytest.importorskip("starlette")
pytest.importorskip("uvicorn")


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_it_prints_its_address_answers_there_and_stops_on_ctrl_c(tmp_path):
    (tmp_path / "glove.txt").write_text("king 1 0\nqueen 1 1\n")
    # A test run in the background inherits a Ctrl-C that is ignored.
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
        "from wordvane.cli.main import main; main()"
    )
    command = [sys.executable, "-c", script, "explore", tmp_path / "glove.txt", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            answer = httpx.get(f"{address}api/nearest?word=king", timeout=60, trust_env=False)
        finally:
            server.send_signal(signal.SIGINT)
    assert answer.json()["neighbors"][0]["word"] == "queen"
    assert server.returncode == 0


def test_a_missing_file_is_one_line(command, tmp_path):
    outcome = command("explore", tmp_path / "absent.wv")
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (1, "", 1)
    assert "absent.wv" in outcome.err
