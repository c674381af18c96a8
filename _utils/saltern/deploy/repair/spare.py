"""What a master needs to fail closed and to refresh, kept a second time outside the store.

It lies in `extension_modules`, where Salt looks only for what `module_dirs` does not have.
"""

import filecmp
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from saltern.deploy.repair import seals

MODULES = (
    "engines/saltern_master.py",
    "pillar/saltern_guard.py",
    "runners/salt_refresh_repo.py",
    "runners/saltern_deploy.py",
)


def keep(opts: Mapping[str, Any], code: Path) -> None:
    """Make the spare follow this copy of the code. What the copy lacks stays as it is."""
    folder = Path(opts["extension_modules"])
    library, spare = code / "_utils/saltern", folder / "utils/saltern"
    if library.is_dir() and seals.stamps(library) != seals.stamps(spare):
        draft = spare.with_name(".saltern")
        shutil.rmtree(draft, ignore_errors=True)
        shutil.copytree(library, draft)
        shutil.rmtree(spare, ignore_errors=True)
        draft.rename(spare)
    for name in MODULES:
        module, spare = code / f"_{name}", folder / name
        if module.exists() and not (spare.exists() and filecmp.cmp(module, spare)):
            spare.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(module, spare)
