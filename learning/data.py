"""Data sets, as NumPy arrays."""

import gzip
import os
import zlib
from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np

from ..core.arrays import Ints
from ..core.errors import refusal
from ..core.params import Params, setting
from ..core.readers import FilePath
from ..core.registry import Registry
from .extra import require

Shape = tuple[int, int, int]


@dataclass(frozen=True)
class Samples:
    """Images as (sample, channel, height, width), and their classes."""

    images: np.ndarray[Any, Any]
    labels: Ints


class DataSet(Params):
    """Its sizes are known without reading it, so that a scenario can be checked and its costs counted."""

    shape: ClassVar[Shape]
    classes: ClassVar[int]
    train_size: ClassVar[int]
    name: str = ""

    @abstractmethod
    def load(self) -> tuple[Samples, Samples]:
        """Return the training and the test samples."""


DATA_SETS = Registry[DataSet](DataSet, "name")


@DATA_SETS.register
class Digits(DataSet):
    """Alpaydin and Kaynak's 1,797 handwritten digits, as scikit-learn bundles them. Every fifth is kept for testing."""

    shape = (1, 8, 8)
    classes = 10
    train_size = 1437
    name: str = "digits"

    def load(self) -> tuple[Samples, Samples]:
        require("The digits data set", "sklearn")
        from sklearn.datasets import load_digits

        pixels, labels = load_digits(return_X_y=True)
        images, test = pixels.reshape(-1, *self.shape).astype(np.uint8), np.arange(len(labels)) % 5 == 0
        return Samples(images[~test], labels[~test]), Samples(images[test], labels[test])


@DATA_SETS.register
class FashionMnist(DataSet):
    """Zalando's 70,000 pictures of clothes (Xiao, Rasul and Vollgraf, 2017)."""

    shape = (1, 28, 28)
    classes = 10
    train_size = 60_000
    SYSTEM_FOLDER: ClassVar[Path] = Path("/usr/share/datasets/fashion-mnist")  # Debian's dataset-fashion-mnist
    FILES: ClassVar[tuple[str, ...]] = tuple(
        f"{part}-{content}-ubyte" for part in ("train", "t10k") for content in ("images-idx3", "labels-idx1")
    )
    name: str = "fashion-mnist"
    path: Annotated[Path, FilePath()] | None = setting(
        None, about="The folder of the four idx files. Default: Debian's copy, or else a download."
    )

    def load(self) -> tuple[Samples, Samples]:
        folder = self.path or (self.SYSTEM_FOLDER if self.SYSTEM_FOLDER.is_dir() else self._download())
        images, labels, test_images, test_labels = (self._read(folder, name) for name in self.FILES)
        return self._samples(images, labels, self.train_size), self._samples(test_images, test_labels, 10_000)

    def _samples(self, images: bytes, labels: bytes, count: int) -> Samples:
        pixels, classes = np.frombuffer(images, np.uint8)[16:], np.frombuffer(labels, np.uint8)[8:]
        if len(pixels) != count * np.prod(self.shape) or len(classes) != count or classes.max() >= self.classes:
            raise refusal(("learning", "data", "path"), f"these are not {self.name}'s files; download them again")
        return Samples(pixels.reshape(count, *self.shape), classes.astype(np.int64))

    def _read(self, folder: Path, name: str) -> bytes:
        places = (place / file for place in (folder, folder / "FashionMNIST" / "raw") for file in (name, name + ".gz"))
        file = next((file for file in places if file.is_file()), None)
        if file is None:
            raise refusal(("learning", "data", "path"), f"found no `{name}.gz`; {self._remedy(folder)}")
        try:
            return gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        except (OSError, EOFError, zlib.error) as error:
            raise refusal(("learning", "data", "path"), f"cannot read `{file}` ({error}); download it again") from None

    def _download(self) -> Path:
        require(f"Downloading {self.name}", "torchvision")
        from torchvision.datasets import FashionMNIST

        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "fedtempo")
        try:
            FashionMNIST(folder, download=True)
        except (OSError, RuntimeError):
            raise refusal(("learning", "data"), f"the download failed; {self._remedy(folder)}") from None
        return folder

    def _remedy(self, folder: Path) -> str:
        return f"put {', '.join(name + '.gz' for name in self.FILES)} in `{folder}`, or set `path` to where they are"
