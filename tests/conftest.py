import os
from pathlib import Path

import pytest
from hypothesis import settings

from bidsdecode.cli.command import main
from bidsdecode.report import pages
from bidsdecode.runtime.workers import one_blas_thread
from bidsdecode.simulate import Categories, Scanner, simulate
from tests.support import REPOSITORY, Finished, writable_copy

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")
one_blas_thread()
write_reports = pages.write_reports


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Drawing takes longer than a small analysis, so only tests marked ``reports`` get pages."""
    pages.write_reports = write_reports if item.get_closest_marker("reports") else lambda *_: {}


@pytest.fixture(scope="session")
def data():
    """The folder of real datasets."""
    folder = Path(os.environ.get("BIDSDECODE_TEST_DATA", REPOSITORY.parent / "shared" / "data"))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("The real datasets are absent; set BIDSDECODE_TEST_DATA.")
    return folder


@pytest.fixture
def cli(capfd):
    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return Finished(code, *capfd.readouterr())

    return run


@pytest.fixture(scope="session")
def simulated(tmp_path_factory):
    """Three participants, four runs, a strong code. Read it only."""
    root = tmp_path_factory.mktemp("simulated") / "bids"
    experiment = Categories(effect=0.8, informative=0.1)
    return simulate(root, experiment, Scanner(shape=(8, 9, 7), voxels=250), runs=4)


@pytest.fixture
def study(simulated, tmp_path):
    """A copy of the simulated study to alter."""
    return writable_copy(simulated, tmp_path / "bids")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
