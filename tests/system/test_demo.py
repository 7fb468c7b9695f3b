import json
import re

import httpx2

from tests.servers import Process
from tests.support import CARECAST, carecast, eventually


def test_the_demo_goes_from_nothing_to_a_signed_in_worklist(tmp_path):
    env = {"CARECAST_HOME": tmp_path / "home", "CARECAST_REDIS_URL": "redis://127.0.0.1:1/0"}
    command = [CARECAST, "demo", "--patients", 3000, "--out", tmp_path / "run"]
    with Process(command, tmp_path / "log", env=env) as demo:

        def link():
            assert demo.process.poll() is None, demo.log.read_text()
            return re.search(r"Sign in: (\S+)\n", demo.log.read_text())

        with httpx2.Client(follow_redirects=True, trust_env=False, timeout=60) as browser:
            landing = browser.get(eventually(link, 600)[1])
            printed = re.search(r"another:\n(.*) carecast (.*)", demo.log.read_text())
            settings = dict(each.split("=") for each in printed[1].split())
            another = carecast(*printed[2].split(), env=settings)
            browser.cookies.clear()
            assert browser.get(another.stdout.strip()).url == landing.url
        assert demo.stop() == 0
    assert landing.url.path == "/worklist"
    for text in (
        landing.text,
        demo.log.read_text(),
        (tmp_path / "run" / "report.html").read_text(),
    ):
        assert "synthetic" in text.lower()
    assert "Redis" not in demo.log.read_text()
    status = json.loads(carecast("status", "--json", env=env).stdout)
    assert status["patients"] >= 3000
    assert status["jobs_dead"] == 0
    assert status["mentions"] > status["scores"] > status["alerts"] > 0


def test_the_demo_leaves_a_real_store_alone(tmp_path):
    (tmp_path / "patients.csv").write_text("patient_id\nreal\n")
    env = {"CARECAST_HOME": tmp_path / "store"}
    carecast("load", tmp_path / "patients.csv", env=env)
    refused = carecast("demo", "--no-serve", "--out", tmp_path, env=env, check=False)
    assert refused.returncode == 1
    assert "not the demo's" in refused.stderr
    assert json.loads(carecast("status", "--json", env=env).stdout)["patients"] == 1
