import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ddcassi.core import InputError
from ddcassi.rigs import PRESETS, Rig, refractive_index


def load(folder, text):
    (folder / "lab.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return Rig.load(folder / "lab.yaml")


def test_n_bk7_matches_schotts_table():
    lines = {404.7: 1.53024, 486.1: 1.52238, 587.6: 1.51680, 656.3: 1.51432}
    np.testing.assert_allclose(refractive_index(list(lines)), list(lines.values()), atol=1e-5)


def test_the_prototype_disperses_13_px_and_mostly_in_the_blue():
    shift = Rig.load("prototype").optics.shift_px([400, 410, 690, 700])
    np.testing.assert_allclose(shift[[0, 3]], [0, 13], atol=1e-9)
    np.testing.assert_allclose(np.diff(shift)[[0, 2]], [0.9, 0.2], atol=0.05)


def test_the_twin_has_the_prototypes_optics():
    real, twin = Rig.load("prototype"), Rig.load("simulated")
    assert twin.optics == real.optics
    assert (real.camera.driver, real.camera.width, twin.camera.driver) == ("genicam", 3376, "simulated")


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_survives_being_written_out(tmp_path, name):
    rig = Rig.load(name)
    assert rig.name == name
    assert load(tmp_path, yaml.safe_dump(rig.model_dump(mode="json"))) == rig


def test_a_file_overrides_only_its_own_keys(tmp_path):
    rig = load(tmp_path, "preset: simulated\noptics:\ncamera:\n  width: 64\n  cti: sdk/a.cti\n")
    assert (rig.name, rig.camera.width, rig.camera.height) == ("lab", 64, 512)
    assert rig.camera.cti == tmp_path / "sdk/a.cti"
    assert rig.updated({"bench": {"seed": 3}}).bench.leak == rig.bench.leak == 0.02


def test_yaml_does_not_guess_at_types(tmp_path):
    rig = load(tmp_path, "camera: {serial: 0123, exposure_ms: 1e1, width: 0100, nodes: {GainAuto: Off}}")
    assert (rig.camera.serial, rig.camera.exposure_ms, rig.camera.width) == ("0123", 10, 100)
    assert rig.camera.nodes == {"GainAuto": "Off"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_from_windows_load(tmp_path, encoding):
    assert load(tmp_path, "# 3.69 µm\r\noptics:\r\n  geometry: SD\r\n".encode(encoding)).optics.geometry == "sd"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("camera: {widht: 3}", "camera: there is no key 'widht'; use 'width'"),
        ("camera: {exposure: 3}", "use 'exposure_ms'"),
        ("camra: {}", "use 'camera'"),
        ("preset: prototyp", "use 'prototype'"),
        ("preset: [a]", "no preset"),
        ("camera: {width: -3}", "camera.width: input should be greater"),
        ("camera: {exposure_ms: nan}", "camera.exposure_ms"),
        ("camera: simulated", "section"),
        ("optics: {passband_nm: [700, 400]}", "shorter wavelength"),
        ("name: a\nname: b", "line 2: name is given twice"),
        ("format_version: 2\nlaser: {}", "version 2"),
        ("a: " + "[" * 5000, "nests deeper"),
        ("a: &x [1]\nb: *x", "no aliases"),
        ("name: !!python/object/apply:os.getcwd []", "line 1"),
        ("#" * 70000, "too large"),
        ("", "holds no rig"),
        (b"name: \xb5m", "UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


@given(
    st.sampled_from(["preset", "name", "format_version", "camera", "bench"]),
    st.recursive(
        st.none() | st.text(max_size=4) | st.floats(),
        lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["seed", "nodes", "cti", "x"]), inner),
        max_leaves=4,
    ),
)
def test_any_yaml_gives_a_rig_or_one_line(tmp_path_factory, key, value):
    try:
        assert isinstance(load(tmp_path_factory.mktemp("rig"), yaml.safe_dump({key: value})), Rig)
    except InputError as error:
        assert "\n" not in str(error)
