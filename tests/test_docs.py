"""The manual's examples, taken from the Markdown and run on a tiny simulated bench.

Each block of code runs in a folder of its own. A `python` block is a script, a `yaml` block is a rig,
and any other is commands. A file that a block reads before writing it must be in STAND_INS.
"""

import re
import shlex
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from markdown_it import MarkdownIt
from typer.main import get_command

from ddcassi.acquisition import SimulatedBench, record_sweep
from ddcassi.calibration import calibrate
from ddcassi.core.formats.recording import write_recording
from ddcassi.rigs import Rig, schema
from ddcassi.tools.cli import app
from ddcassi.tools.web import server

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = get_command(app).commands

# The manual's names for each file of the `bench` fixture.
STAND_INS = {
    "rig.yaml": ["lab.yaml", "bench.yaml"],
    "sweep": ["sweep"],
    "cal.h5": ["cal.h5"],
    "shot.tif": ["shot.tif", "monday/shot.tif", "tuesday/noon/leaf1.tif"],
    "run.tif": ["run.tif"],
    "cube.tif": ["leaf.tif", "scene.tif"],
    "cube.hdr": ["leaf.hdr", "truth.hdr"],
    "cube.img": ["leaf.img", "truth.img"],
    "arrays.mat": ["scenes.mat"],
    "mask.mat": ["mask.mat", "benchmark_mask_256.mat"],
    "few.npy": ["few.npy"],
    "mosaic.npy": ["mosaic.npy"],
    "scenes": ["cubes", "cave/train", "cave/test"],
}
WRITTEN = r"(?:-o |--report |--save-calibration |convert \S+ |\.save\(\"|record\w*\([^\"\n]*\")"
# These need a camera or a cluster, so only their command lines are checked.
ONLY_PARSED = r"ddcassi devices|--cti|--scheduler"
# What would take minutes is cut short.
SHORTER = {
    r"--minutes \S+": "--minutes 0.001",
    r"--chart \d+": "--chart 128 --crop 48",
    r"--sensor .*": "--method gap-tv --sensor 128 128",
}
NOT_OURS = r"make |python -m venv |\S*pip install |echo |CTI=|(\w+=\w+ )?dask |torchrun "


def blocks(kind):
    return [
        pytest.param(token.content, id=f"{page.name}:{token.map[0] + 1}")
        for page in PAGES
        for token in MarkdownIt().parse(page.read_text(encoding="utf-8"))
        if token.type in ("code_block", "fence") and (token.info if token.info in ("python", "yaml") else "") == kind
    ]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    """The stand-ins. Meanwhile the presets `simulated` and `genicam` are the tiny bench that made them."""
    folder = tmp_path_factory.mktemp("bench")
    tiny = {"camera": {"width": 128, "height": 96}, "source": {"wavelengths": "400:700:75", "frames": 2}}
    rig = Rig.load("simulated").updated(tiny)
    presets = shutil.copytree(schema._PRESET_FOLDER, folder / "presets")
    for file in (folder / "rig.yaml", presets / "simulated.yaml", presets / "genicam.yaml"):
        file.write_text(rig.model_dump_json())
    twin = SimulatedBench(rig)
    calibrate(record_sweep(twin.camera, twin.source, folder / "sweep")).save(folder / "cal.h5")
    write_recording(folder / "shot.tif", [twin.capture()])
    write_recording(folder / "run.tif", [twin.capture(), twin.capture()])
    for name in ("cube.tif", "cube.hdr"):
        twin.scene.save(folder / name)
    for name in ("a.tif", "b.tif"):
        twin.scene.save(folder / "scenes" / name)
    scene = np.moveaxis(twin.scene.data, 0, 2)
    scipy.io.savemat(folder / "arrays.mat", {"truth": scene, "other": scene})
    np.save(folder / "few.npy", twin.scene.data[5::10, :32, :32])
    np.save(folder / "mosaic.npy", twin.scene.data[15, :32, :32])
    scipy.io.savemat(folder / "mask.mat", {"mask": np.random.default_rng(0).random((96, 128)).round()})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, "_PRESET_FOLDER", presets)
        patch.setattr(server, "show", serve_and_stop)
        yield folder


def serve_and_stop(page, port, browser):
    with server.serving(page):
        pass


def provide(bench, code):
    """Copy the stand-ins here, except those that the code first names as its own results."""
    for source, names in STAND_INS.items():
        for name in names:
            first = re.search(rf"({WRITTEN})?(?<!ddcassi )\b{re.escape(name.replace('.img', '.hdr'))}\b", code)
            if not (first and first[1]):
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                (shutil.copytree if (bench / source).is_dir() else shutil.copy)(bench / source, name)


@pytest.mark.parametrize("block", [block for block in blocks("") if re.search("ddcassi |python ", block.values[0])])
def test_commands(bench, ddcassi, block):
    provide(bench, block)
    for line in block.replace("\\\n", "").splitlines():
        if script := re.match(r"python (\S+\.py)", line):
            assert (ROOT / script[1]).is_file()
        elif line and not re.match(NOT_OURS, line):
            for long, short in SHORTER.items():
                line = re.sub(long, short, line)
            command, *arguments = shlex.split(line.split("ddcassi ", 1)[1], comments=True)
            COMMANDS[command].make_context(command, list(arguments))
            if not re.search(ONLY_PARSED, line):
                ddcassi(command, *arguments)


@pytest.mark.parametrize("block", blocks("python"))
def test_scripts(bench, tmp_path, monkeypatch, block):
    monkeypatch.chdir(tmp_path)
    provide(bench, block)
    exec(block, {})
    assert all(Path(file).exists() for file in re.findall(rf"{WRITTEN}([\w.]+)\"", block))


@pytest.mark.parametrize("block", blocks("yaml"))
def test_rigs(tmp_path, block):
    (tmp_path / "lab.yaml").write_text(block, encoding="utf-8")
    assert Rig.load(tmp_path / "lab.yaml").name == "lab"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@pytest.mark.parametrize("name", COMMANDS)
def test_the_command_reference_lists_exactly_the_options(name):
    rows = re.findall(rf"^\| `{name}\b.*", (ROOT / "docs/commands.md").read_text(encoding="utf-8"), re.MULTILINE)
    listed = set(re.findall(r"`(--?[\w-]+)", " ".join(rows)))
    options = [{*each.opts, *each.secondary_opts} for each in COMMANDS[name].params if each.opts[0][0] == "-"]
    assert [spellings for spellings in options if not spellings & listed] == []
    assert listed <= set().union(*options)


def test_the_python_reference_names_what_exists():
    for section in (ROOT / "docs/python.md").read_text(encoding="utf-8").split("\n## `")[1:]:
        names = re.findall(r"`(\w+)", " ".join(re.findall(r"^\|([^|]*)", section, re.MULTILINE)))
        assert set(names) <= set(import_module(section.partition("`")[0]).__all__)
