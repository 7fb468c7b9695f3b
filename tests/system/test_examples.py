"""Every fenced block of the manual runs, or is listed here with the reason that it cannot.

Each page has its own copy of one small store. Its example files are saved, and then its shell and
its Python run, each as one script.
"""

import shutil
import sys
from subprocess import DEVNULL
from typing import NamedTuple

import pytest

from tests.servers import Process
from tests.support import CARECAST, free_port
from tests.system.manual import PAGES, blocks

# A block is named by its page, and by words that no other block on that page has.
NOT_RUN = {
    ("README.md", "make demo"): "it installs; test_demo.py runs the demo",
    ("CONTRIBUTING.md", "make lint"): "it runs these tests",
    ("architecture.md", "job ledger"): "it is a diagram",
    ("benchmarks.md", "make bench"): "it installs the peers, and takes far too long",
    ("operators.md", "docker compose up"): "it needs Docker; test_compose.py runs its processes",
}


class Saved(NamedTuple):
    """An example of a file: its name, and commands that use it if the page itself has none."""

    name: str
    use: str = ""


FILES = {
    ("extraction.md", "concept,kind,term"): Saved("ours.csv"),
    ("extraction.md", '"not_present"'): Saved("labelled.jsonl"),
    ("http.md", '{"notes"'): Saved(
        "batch.json",
        """curl -H "$FEED" -H 'Content-Type: application/json' --data @batch.json $API/batches""",
    ),
    ("methods.md", "[validation]"): Saved(
        "settings.toml",
        """carecast compare runs/high-cost/features.csv --outcome outcome --patient patient_id \\
            --drop index_time --drop period --text-prefix text_ \\
            --settings settings.toml --out flat""",
    ),
    ("methods.md", '"intercept"'): Saved(
        "model.json",
        """printf 'age,sex,bed_days\\n40,male,3\\n' > table.csv
        carecast predict model.json table.csv""",
    ),
    ("records.md", "Admissions"): Saved(
        "trust.toml",
        """echo 'Client No,SpellNo,AdmDate,AdmTime,DischDate,ward' > Admissions.csv
        echo 'P1,S1,04/03/2024,10:30,09/03/2024,W1' >> Admissions.csv
        carecast check Admissions.csv --mapping trust.toml | grep 'stays: 1 row'""",
    ),
    ("records.md", "HoNOS"): Saved(
        "wide.toml",
        """printf 'patient_id,Assessed,Q1\\nP1,2024-03-04,3\\nP2,2024-03-04,\\n' > HoNOS.csv
        carecast check HoNOS.csv --mapping wide.toml | grep 'observations: 1 row'""",
    ),
    ("records.md", "MHS101Referral"): Saved(
        "mhsds.toml",
        """echo ServiceRequestId,ClientID,ReferralRequestReceivedDate > referral_export.csv
        echo R1,P1,2024-03-04 >> referral_export.csv
        carecast check referral_export.csv --format mhsds --mapping mhsds.toml |
            grep 'referrals: 1 row'""",
    ),
    ("studies.md", "worst_agitation"): Saved(
        "predictors.toml",
        """(sed '/^.predictors.$/,$d' ours.toml; cat predictors.toml) > measures.toml
        carecast study run measures.toml --out measures
        grep -q worst_agitation measures/features.csv""",
    ),
}

_EMERGENCIES = """
    echo age,sex,imd_quintile,long_term_conditions,emergency_admissions,admitted
    for row in $(seq 200); do
        echo $((20 + row % 70)),M,$((1 + row % 5)),$((row % 4)),$((row % 3)),$((row % 70 > 50))
    done"""
# What a page takes its reader to have, beside `export`, a store that holds it and `runs/high-cost`.
GIVEN = {
    "clinicians.md": """echo '{"id": "1", "text": "Calm.", "present": []}' > marked-notes.jsonl""",
    "extraction.md": """printf 'note_id,text\\n1,Had a fall. Mardy.\\n' > notes.csv
        mkdir notes; cp notes.csv notes""",
    "http.md": """echo referral_id,patient_id,start,team > referrals.csv
        echo R1,P001,2025-01-06,North CMHT >> referrals.csv
        carecast load referrals.csv
        carecast serve""",
    "results.md": f"cp runs/high-cost/features.csv local.csv; ({_EMERGENCIES}) > admissions.csv",
    "studies.md": f"({_EMERGENCIES}) > table.csv",
}

# Unlike a reader's shell: the trust is small and the same every day, the server takes a free port
# and runs in the background, and the password is typed in.
_SHELL = """
set -o errexit -o pipefail
curl() { command curl --fail-with-body --no-progress-meter --noproxy '*' "$@"; }
carecast() {
    case $1 in
        synth) "$CARECAST" "$@" --patients 1500 --today 2025-06-30 ;;
        serve)
            "$CARECAST" "$@" --port $PORT &
            until curl --silent http://127.0.0.1:$PORT/healthz; do kill -0 $!; sleep 0.2; done ;;
        user) "$CARECAST" "$@" <<< 'three random words' ;;
        *) "$CARECAST" "$@" ;;
    esac
}
"""
# So small a trust gives a model that `deploy` would otherwise refuse.
_SETTINGS = {
    "CARECAST_HOME": "home",
    "CARECAST_DEPLOY_MIN_EVENTS": 1,
    "CARECAST_DEPLOY_MIN_AUC": 0,
    "CARECAST_DEPLOY_MIN_SLOPE": 0,
    "CARECAST_DEPLOY_MAX_SLOPE": 100,
}


def run(command, folder, **env):
    log = folder / "output.log"
    log.write_text("")
    with Process(command, log, env=_SETTINGS | env, cwd=folder, stdin=DEVNULL) as running:
        status = running.process.wait()
    assert status == 0, log.read_text()[-1500:]


def run_shell(script, folder):
    port = free_port()
    script = _SHELL + script.replace("127.0.0.1:8000", f"127.0.0.1:{port}")
    run(["bash", "-c", script], folder, CARECAST=CARECAST, PORT=port)


def entry_for(page, block, listing):
    found = (entry for (name, words), entry in listing.items() if name == page and words in block)
    return next(found, None)


def examples(page):
    return [block for block in blocks(page) if not entry_for(page.name, block.code, NOT_RUN)]


@pytest.fixture(scope="module")
def trust(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trust")
    run_shell(
        """carecast synth export
        carecast load export
        carecast study run high-cost --out runs/high-cost""",
        folder,
    )
    return folder


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run(page, trust, tmp_path):
    folder = shutil.copytree(trust, tmp_path / "reader")
    shell, uses, python = [GIVEN.get(page.name, "")], [], []
    for language, code in examples(page):
        if saved := entry_for(page.name, code, FILES):
            (folder / saved.name).write_text(code)
            uses.append(saved.use)
            assert saved.use or any(saved.name in block.code for block in examples(page))
        elif language in ("sh", "console"):
            shell.append(code)
        elif language == "python":
            python.append(code)
        else:
            pytest.fail(f"List this block in FILES or NOT_RUN, or give its language:\n{code}")
    run_shell("\n".join(shell + uses), folder)
    if python:
        run([sys.executable, "-c", "\n".join(python)], folder)


@pytest.mark.parametrize(("name", "words"), [*NOT_RUN, *FILES])
def test_each_listing_names_one_block(name, words):
    (page,) = (page for page in PAGES if page.name == name)
    assert sum(words in block.code for block in blocks(page)) == 1
