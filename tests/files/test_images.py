"""What the linter reads of an image is what each library reads."""

import random

import pytest

from tests.files.support import compare
from torchlint_assert import linter
from torchlint_assert.project.project import Project

Image = pytest.importorskip("PIL.Image")
np = pytest.importorskip("numpy")

READERS = {
    "PIL": [
        "np.array(Image.open(path))",
        'np.array(Image.open(path).convert("L"))',
        'np.asarray(Image.open(path).convert("RGB"))',
    ],
    "cv2": [
        "cv2.imread(path)",
        "cv2.imread(path)[:, :, 0]",
        "cv2.imread(path, 0)",
        "cv2.imread(path, cv2.IMREAD_UNCHANGED)",
    ],
    "imageio": ["imageio.v2.imread(path)"],
    "torchvision": [
        "torchvision.io.read_image(path)",
        "torchvision.io.read_image(path, torchvision.io.ImageReadMode.RGB)",
    ],
}
MODES = ["1", "L", "P", "RGB", "RGBA", "LA", "I;16"]


def mask(mode, seed):
    draw = random.Random(seed)
    indices = np.array(
        [[draw.choice([0, 1, 2, 5 + seed, 255]) for _ in range(9)] for _ in range(7)]
    )
    if mode == "I;16":
        return Image.fromarray((indices * 200).astype("uint16"))
    image = Image.fromarray(indices.astype("uint8"))
    if mode in ("P", "RGB", "RGBA"):
        image.putpalette([random.Random(n).randrange(256) for n in range(768)])
    return image.convert(mode)


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif", "jpg"])
@pytest.mark.parametrize("library", READERS)
def test_values_agree(library, suffix, tmp_path, monkeypatch):
    pytest.importorskip(library)
    modes = {"jpg": ["L", "RGB"], "bmp": ["L", "P", "RGB"]}.get(suffix, MODES)
    if library == "torchvision":
        modes = [m for m in modes if m not in ("1", "I;16")] * (suffix in ("png", "jpg"))
    code = f"import numpy as np, {library}\nfrom PIL import Image\n"
    for number, mode in enumerate(modes):
        (tmp_path / str(number)).mkdir()
        for seed in range(3):
            mask(mode, seed).save(tmp_path / str(number) / f"{seed}.{suffix}")
        code += f'for path in glob.glob("{number}/*"):\n'
        code += "".join(f"    observe({reader})  # {mode}\n" for reader in READERS[library])

    missed = compare(code, tmp_path, monkeypatch)

    if suffix == "png":
        assert [line for line in missed if line.endswith(("# L", "# P", "# RGB"))] == []


def test_many_masks_give_witnesses_and_no_bounds(tmp_path, monkeypatch):
    for number in range(600):
        Image.new("L", (2, 2), 200 if number == 1 else number % 3).save(
            tmp_path / f"{number:03}.png"
        )
    code = "import numpy as np\nfrom PIL import Image\n"
    code += 'for p in Path(".").glob("*.png"):\n    observe(np.array(Image.open(p)))\n'

    assert compare(code, tmp_path, monkeypatch) == ["observe(np.array(Image.open(p)))"]


@pytest.mark.parametrize(("side", "severity"), [(1, "warning"), (32, "error")])
def test_shrinking_keeps_only_a_common_value_for_certain(side, severity, tmp_path):
    image = Image.new("L", (64, 64))
    image.paste(9, (0, 0, side, side))
    image.save(tmp_path / "mask.png")
    (tmp_path / "main.py").write_text(
        "import numpy as np, torch\nfrom PIL import Image\n"
        "mask = np.array(Image.open('mask.png').resize((16, 16), Image.NEAREST))\n"
        "target = torch.tensor(mask).long()[None]\n"
        "torch.nn.functional.cross_entropy(torch.randn(1, 4, 16, 16), target)\n"
    )
    linted = linter.lint_program(Project.at(tmp_path), tmp_path / "main.py", [])

    (finding,) = linter.assess(linted.verdicts)[0]

    assert finding.severity.value == severity
    assert (np.array(image.resize((16, 16), Image.NEAREST)).max() == 9) == (severity == "error")
