"""Makes `import delta` find Delta Lake's own Python package. Run as a script, it only installs it.

That package requires the full pyspark, which would overwrite the client. So it is installed without
its requirements, in a folder beside Tarn's Python files that pip never looks at.
"""

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import subprocess
import sys
import tempfile
import types
from pathlib import Path

REQUIREMENT = "delta-spark==4.3.1"


def fetch() -> Path:
    """Return the folder that holds the package. Kernels that race here all end with one whole copy."""
    folder = Path(__file__).parents[2] / REQUIREMENT.replace("==", "-")
    if folder.exists():
        return folder
    if importlib.util.find_spec("pip"):
        installer = [sys.executable, "-m", "pip", "install", "--no-input", "--no-user"]
    else:
        installer = ["uv", "pip", "install", "--python", sys.executable]
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix="unpacking-") as staging:
        try:
            command = [*installer, "--quiet", "--no-deps", "--target", "package", REQUIREMENT]
            subprocess.run(command, cwd=staging, check=True, capture_output=True, text=True)
            Path(staging, "package").rename(folder)
        except (OSError, subprocess.CalledProcessError) as error:
            if not folder.exists():
                raise ImportError(
                    f"Tarn could not install {REQUIREMENT}, which needs the network once:\n"
                    f"{getattr(error, 'stderr', error)}\n"
                    f"Or install it yourself: {sys.executable} -m pip install --no-deps {REQUIREMENT}",
                    name="delta",
                ) from None
    return folder


class _Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: types.ModuleType) -> None:
        super().exec_module(module)
        importlib.import_module("tarn_kernel.delta_tables").install()


class _Finder(importlib.abc.MetaPathFinder):
    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name != "delta":
            return None
        spec = importlib.machinery.PathFinder.find_spec(name)
        # A folder of data that is called delta has no origin.
        found = Path(spec.origin) if spec and spec.origin else None
        if found and not found.with_name("pip_utils.py").exists():
            return None  # It is the user's own module.
        # Before 4.0 the package worked only with a JVM.
        if not found or not found.with_name("connect").exists():
            found = fetch() / name / "__init__.py"
        return importlib.util.spec_from_file_location(name, found, loader=_Loader(name, str(found)))


def install() -> None:
    """Costs nothing until a cell imports the package."""
    sys.meta_path.insert(0, _Finder())


if __name__ == "__main__":
    try:
        fetch()
    except ImportError as failure:
        sys.exit(str(failure))
