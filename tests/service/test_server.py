"""`spacy-stance serve` as a real process on loopback."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from spacy_stance.service.auth import TOKEN_VARIABLE

TOKEN = "0123456789abcdef"
SECRET = "confidential"


@pytest.fixture
def process(pipeline_directory):
    options = ["--port", "0", "--model", pipeline_directory]
    command = [sys.executable, "-m", "spacy_stance.cli", "serve", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=os.environ | {TOKEN_VARIABLE: TOKEN}, **pipes) as process:
        yield process
        process.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to send.")
def test_serve_handles_concurrent_requests_and_drains_on_sigterm(process, rows):
    [url] = re.findall(r"http://127\.0\.0\.1:\d+", process.stdout.readline())
    headers = {"Authorization": f"Bearer {TOKEN}"}
    client = httpx2.Client(base_url=url, headers=headers, timeout=120, trust_env=False)
    with client, ThreadPoolExecutor(32) as pool:
        assert client.get("/health").status_code == 200
        assert process.stdout.readline().startswith("Ready")
        assert client.get(f"/ready?text={SECRET}").status_code == 200
        assert client.get("/metrics", headers={"Authorization": ""}).status_code == 401

        def post_request(texts, target):
            return client.post("/stance", json={"texts": texts, "targets": [target]})

        futures = [pool.submit(post_request, [row.text], row.target) for row in rows]
        assert post_request([SECRET], f"{SECRET} " * 50).status_code == 422
        for row, response in zip(rows, futures, strict=True):
            [result] = response.result().json()["results"]
            assert result[row.target]["label"] == row.label
        [rating] = client.post("/humor", json={"texts": ["we love tea"]}).json()["results"]
        assert rating["is_humor"]

        in_flight = pool.submit(
            post_request, [f"we love tea {SECRET} {n}" for n in range(3000)], "tea"
        )
        while 'lane="large"} 1.0' not in client.get("/metrics").text:
            assert not in_flight.done()
        process.terminate()
        assert len(in_flight.result().json()["results"]) == 3000
    assert process.stdout.read() == ""
    assert process.wait() == 0
