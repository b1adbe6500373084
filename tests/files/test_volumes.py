"""What the linter reads of a NIfTI volume is what nibabel and MONAI read."""

import gzip
import struct

import pytest

from tests.files.support import compare
from torchlint_assert import linter
from torchlint_assert.data.formats import nifti
from torchlint_assert.data.formats.sheet import Malformed
from torchlint_assert.project.project import Project

np = pytest.importorskip("numpy")

PROGRAM = """
import nibabel as nib
import numpy as np
from monai import transforms as T
from monai.data import DataLoader, Dataset
observe(nib.load("masks/0.nii.gz").get_fdata())
observe(np.asarray(nib.load("masks/1.nii").dataobj))
image = nib.load("masks/0.nii.gz")
image.get_fdata()[image.get_fdata() == 4] = 1
observe(image.get_fdata())
cases = [{"label": path} for path in sorted(glob.glob("masks/*"))]
load = [T.LoadImaged("label"), T.EnsureChannelFirstd("label")]
steps = T.Compose([*load, T.Orientationd("label", "LPS")])
for batch in DataLoader(Dataset(cases, steps)):
    observe(batch["label"])
observe(nib.load("scaled.nii").get_fdata())
observe(nib.load("scan.nii").get_fdata())
"""


def volume(values, order="<", slope=1.0):
    values = np.asarray(values)
    code = {"uint8": 2, "int16": 4, "float32": 16}[values.dtype.name]
    header = bytearray(352)
    struct.pack_into(f"{order}i", header, 0, 348)
    struct.pack_into(f"{order}8h", header, 40, 3, *values.shape, 1, 1, 1, 1)
    struct.pack_into(f"{order}2h", header, 70, code, 8 * values.itemsize)
    struct.pack_into(f"{order}11f", header, 76, *[1] * 8, 352, slope, 0)
    header[344:348] = b"n+1\0"
    return bytes(header) + values.astype(values.dtype.newbyteorder(order)).tobytes("F")


def mask(*labels, dtype="uint8"):
    return np.resize(np.array(labels, dtype), (4, 5, 6))


@pytest.mark.libraries
def test_the_libraries_read_the_same(tmp_path, monkeypatch):
    pytest.importorskip("monai"), pytest.importorskip("nibabel")
    (tmp_path / "masks").mkdir()
    files = {
        "masks/0.nii.gz": gzip.compress(volume(mask(0, 1, 4))),
        "masks/1.nii": volume(mask(0, 300, -1, dtype="int16"), ">"),
        "masks/2.nii": volume(mask(2, 7, dtype="float32"), slope=0),
        "scaled.nii": volume(mask(0, 2), slope=0.5),
        "scan.nii": volume(mask(0, 0.5, dtype="float32")),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    assert compare(PROGRAM, tmp_path, monkeypatch) == PROGRAM.splitlines()[-2:]


def test_a_volume_that_is_cut_short_gives_no_bounds():
    found = nifti.read(volume(mask(0, 3))[:-9])
    assert (found.shape, found.labels, found.is_complete) == ((4, 5, 6), {0, 3}, False)
    assert not nifti.read(gzip.compress(volume(mask(0, 3)))[:-12]).is_complete


def test_reading_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(nifti, "MOST_BYTES", 1 << 20)
    voxels = np.zeros((128, 128, 128), "uint8")
    voxels[-1, -1, -1] = 9
    found = nifti.read(gzip.compress(volume(voxels)))
    assert (found.labels, found.is_complete) == ({0}, False)


@pytest.mark.parametrize("data", [b"text", b"\x1f\x8b no gzip", volume(mask(0))[:200]])
def test_other_files_are_refused(data):
    with pytest.raises(Malformed):
        nifti.read(data)


def test_a_finding_names_the_volume(tmp_path):
    for number, labels in enumerate([(0, 1), (0, 4)]):
        (tmp_path / f"{number}.nii").write_bytes(volume(mask(*labels)))
    script = tmp_path / "train.py"
    script.write_text(
        """
import glob, torch, nibabel
for path in glob.glob("*.nii"):
    labels = torch.from_numpy(nibabel.load(path).get_fdata()).long()
    torch.nn.functional.cross_entropy(torch.randn(1, 4, 4, 5, 6), labels[None])
"""
    )
    (finding,) = linter.assess(linter.lint_program(Project.at(tmp_path), script, []).verdicts)[0]
    assert finding.message == "labels reach 4, but the model has 4 outputs"
    assert finding.evidence[0].location.path.name == "1.nii"
