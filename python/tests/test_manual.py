"""Runs the commands and listings of the README and the manual, each page's in order."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

import kickdrift
from installed import INSTALL, ROOT, command
from rings import have_gpu, need_peer

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# Listings with these words install or time; CI's own steps do the first. Those with mpirun and
# the bundle have tests of their own, and from_blond stands inside examples/with_blond.py.
LEFT_OUT = ("./quickstart", "autoreconf", "pip install", "tests/fuzz", "bench/", "PKG_CONFIG_PATH")
LEFT_OUT += ("mpirun", "kickdrift-bundle", "from_blond")
# Other codes' files are made and imported in test_knobs.py and test_at.py.
LEFT_OUT += ("psb.json", "ring.seq", "ring.mat")
# The gallery's whole runs take minutes; test_plot.py draws its panels from short ones.
LEFT_OUT += ("-o run.h5\nkickdrift plot run.h5 --panel", "hollow_bunch.dat -o run.h5")

# These show commands whose results they do not look at, so small beams show as much.
WITH_FEWER_PARTICLES = ("README.md", "clusters.md", "lattice.md", "monitors.md")

# What a page takes its reader to have.
LINE = {
    "particle_ref": {"mass0": 938272089.0, "q0": 1, "p0c": [2e9]},
    "element_names": ["qf", "gap", "qd", "gap"],
    "elements": {
        "qf": {"__class__": "Quadrupole", "length": 0.5, "k1": 0.3},
        "qd": {"__class__": "Quadrupole", "length": 0.5, "k1": -0.3},
        "gap": {"__class__": "Drift", "length": 4},
    },
}
GIVEN = {
    "optics.md": "gzip line.json; echo dt dE x >beam.csv; echo 0 0 1e-3 >>beam.csv",
    "importing.md": "gzip line.json",
    "files.md": "kickdrift run lattices/sps_impedance.json --turns 9 -o run.h5 --save-beam beam.h5",
    "tomography.md": """cp lattices/hollow_bunch.dat input.dat
        kickdrift run lattices/lhc_ramp.json --particles 1e4 --turns 120 -o run.h5 \\
            --set 'elements[0]={"type": "profile", "name": "wall", "bins": 32, "from": 0,
                                "to": 2.5e-9, "record_every": 10}'
        sed 's/"cavities"/"wall"/' lattices/lhc_ramp.json >ring.json
        echo turn $(seq -f %ge-10 1 2 23) >profiles.csv
        seq -f '%g 0 0 1 3 6 9 9 6 3 1 0 0' 0 10 120 >>profiles.csv""",
}
GIVEN_IN_PYTHON = """
import matplotlib.pyplot, numpy, kickdrift
tracker = kickdrift.Tracker("lattices/sps_impedance.json")
beam = tracker.make_beam()
tracker.track(beam, turns=1)
digitiser = [numpy.loadtxt("lattices/hollow_bunch.dat", skiprows=98).reshape(80, -1)]
"""


def listings(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)
    return [text for text in found if not any(word in text for word in LEFT_OUT)]


def pages_with(*languages):
    pages = [page for page in PAGES if any(listings(page, each) for each in languages)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("sh", "python")
def test_the_listings_run(page, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    shutil.copytree(ROOT / "lattices", tmp_path / "lattices")
    (tmp_path / "line.json").write_text(json.dumps(LINE))
    for lattice in whole_lattices(page):
        (tmp_path / "ring.json").write_text(lattice)
    if page.name in WITH_FEWER_PARTICLES:
        for file in [*tmp_path.glob("*.json"), *tmp_path.glob("lattices/*.json")]:
            file.write_text(re.sub(r'(?<="particles": )(\d+0{5}|1e6)\b', "20000", file.read_text()))
    script = ["set -ex", GIVEN.get(page.name, ""), *listings(page, "sh")]
    python = [text for text in listings(page, "python") if have_gpu() or "on_gpu" not in text]
    if any("beamphysics" in text for text in python):
        need_peer("beamphysics")
    variables = os.environ | {
        "PATH": f"{INSTALL / 'bin'}:{os.environ['PATH']}",
        "KICKDRIFT_PYTHON": sys.executable,
        "NVCC": "no",
    }
    calls = [["bash", "-c", "\n".join(script)]]
    calls += [[sys.executable, "-c", "\n".join([GIVEN_IN_PYTHON, *python])]] * bool(python)
    output = "".join(
        subprocess.check_output(call, cwd=tmp_path, env=variables, text=True) for call in calls
    )
    for promised in re.findall(r"It\s+prints\s+`(.*?)`", page.read_text()):
        assert promised in output


def whole_lattices(page):
    return [text for text in listings(page, "json") if '"format"' in text]


@pages_with("json")
def test_the_json_is_valid(page):
    jsonschema = pytest.importorskip("jsonschema")
    definitions = json.loads(command("schema"))["definitions"]
    kinds = [{"$ref": f"#/definitions/{kind}"} for kind in ("element", "source", "distribution")]
    typed = jsonschema.Draft7Validator({"definitions": definitions, "anyOf": kinds})

    def check(thing):
        if "type" in thing:
            typed.validate(thing | {"span": 1} if text.startswith('"spread"') else thing)
        return thing

    for text in listings(page, "json"):
        items = text.replace("}\n{", "},{")
        json.loads(f"[{items}]" if text[0] == "{" else f"{{{items}}}", object_hook=check)
    for lattice in whole_lattices(page):
        kickdrift.Tracker(json.loads(lattice))


def test_the_links_lead_somewhere():
    for page in PAGES:
        for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / link if link else page
            assert target.exists(), (page.name, link)
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert anchor in anchors, (page.name, link, anchor)
    assert all(f"(docs/{page.name})" in PAGES[0].read_text() for page in PAGES[1:])
