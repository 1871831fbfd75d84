"""Where clkiln keeps what it installs and caches."""

import os
from pathlib import Path

import platformdirs


def home() -> Path:
    return Path(os.environ.get("CLKILN_HOME") or platformdirs.user_cache_dir("clkiln")).absolute()


def builtins_folder() -> Path:
    return home() / "builtins"


def toolchain_folder() -> Path:
    return Path(os.environ.get("CLKILN_TOOLCHAIN") or home() / "toolchain").absolute()
