"""The Python and the Salt that run the tests, laid out as in Salt's packages.

These 250 MB are a layer of every test host, so that the stand-in packages stay small. Nothing runs
them until a package has brought the commands.
"""

import importlib.metadata
import re
import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path

from packaging.requirements import Requirement

from support.host_image import cached, run

VERSION = importlib.metadata.version("salt")
MAJOR = VERSION.partition(".")[0]
ONEDIR = "opt/saltstack/salt"
PYTHON = f"python{sysconfig.get_python_version()}"
# By this Salt knows that it runs from its packages, and salt-pip where to install.
PTH = (
    "import sys, pathlib; sys.RELENV = pathlib.Path(sys.prefix); "
    f"sys.path.insert(0, sys.prefix + '/extras-{sysconfig.get_python_version()}')\n"
)


def onedir():
    versions = sorted(f"{found.name} {found.version}" for found in _needed_by("salt", "pip"))
    recipe = f"{Path(__file__).read_text()} {sys.version} {versions}"
    return cached(f"onedir{MAJOR}", recipe, lambda root: _build(root / ONEDIR))


def write_wheel(name, folder):
    distribution = importlib.metadata.distribution(name)
    folder.mkdir()
    with zipfile.ZipFile(folder / f"{name}-{distribution.version}-py3-none-any.whl", "w") as wheel:
        for file in _files(distribution):
            if file.suffix != ".pyc":
                wheel.write(file.locate(), str(file))


def _build(onedir):
    _copy_python(onedir)
    _copy_salt(onedir / "lib" / PYTHON / "site-packages")
    _copy_shared_libraries(onedir)


def _copy_python(onedir):
    (onedir / "bin").mkdir(parents=True)
    shutil.copy2(sys.executable, onedir / "bin" / PYTHON)
    unwanted = shutil.ignore_patterns(
        "*-packages", "test", "config-3*", "idlelib", "*tkinter*", "EXTERNALLY-MANAGED", "*.opt-*"
    )
    library = onedir / "lib" / PYTHON
    shutil.copytree(sysconfig.get_path("stdlib"), library, ignore=unwanted, dirs_exist_ok=True)
    # Debian's own Python looks here instead.
    (library / "dist-packages").symlink_to("site-packages")


def _copy_salt(site_packages):
    """Salt with what it requires and nothing else, so that a missing library shows."""
    for distribution in _needed_by("salt", "pip"):
        for file in _files(distribution):
            (site_packages / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(file.locate(), site_packages / file)
    (site_packages / "onedir.pth").write_text(PTH)


def _copy_shared_libraries(onedir):
    extensions = Path(sysconfig.get_path("stdlib"), "lib-dynload").glob("*.so")
    binaries = [sys.executable, *(path for path in extensions if "tkinter" not in path.name)]
    for name, path in set(re.findall(r"(\S+) => (/\S+)", run("ldd", *binaries))):
        if not re.match(r"lib(c|m|dl|rt|pthread|util)\.so", name):
            shutil.copy2(path, onedir / "lib" / name)


def _needed_by(*names):
    found, queue = {}, list(names)
    while queue:
        distribution = importlib.metadata.distribution(queue.pop())
        if found.setdefault(distribution.name, distribution) is distribution:
            for need in map(Requirement, distribution.requires or []):
                if not need.marker or need.marker.evaluate({"extra": ""}):
                    queue.append(need.name)
    return found.values()


def _files(distribution):
    return [
        file for file in distribution.files if ".." not in file.parts and file.locate().exists()
    ]
