# SPDX-License-Identifier: GPL-2.0-or-later
import pytest
from installing import made_once, make_share


@pytest.fixture(scope="session")
def debs(tmp_path_factory):
    return made_once(tmp_path_factory, "deb")


@pytest.fixture(scope="session")
def tarball(tmp_path_factory):
    [file] = made_once(tmp_path_factory, "dist").iterdir()
    return file


@pytest.fixture
def share(tmp_path):
    return make_share(tmp_path)
