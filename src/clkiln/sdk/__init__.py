"""What an application takes from clkiln: the C header, the CMake package and the Python loader."""

from pathlib import Path

INCLUDE_DIR = Path(__file__).parent
CMAKE_DIR = INCLUDE_DIR / "cmake"
