"""Build programs, build their obfuscated source, and compare the images byte for byte."""

import json
import re
import sys
import tempfile
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path

import clkiln
from clkiln.analysis.audit.report import audit
from clkiln.bundle.reader import Bundle
from clkiln.obfuscation.vocabulary import NEW_NAME
from conformance import corpus
from conformance.corpus import Source

CASES = Path(__file__).resolve().parent.parent / "tests" / "cases"


def cases() -> list[Source]:
    special = {
        "generic_address_space": ("-cl-std=CL2.0",),
        "include_spaces": (f"-I{CASES / 'inc dir'}",),
    }
    return [Source(p.stem, p, special.get(p.stem, ())) for p in sorted(CASES.glob("*.cl"))]


def images(path: Path) -> dict[str, bytes]:
    with Bundle.open(path) as bundle:
        return {stored.image.target: bundle.read(stored) for stored in bundle.programs[0].images}


def compare(source: Source, targets: str, folder: Path) -> Counter[str]:
    """Counts names by what became of them. Raises AssertionError for a difference or a leak."""
    shipped, text = folder / "shipped.clbin", folder / "obfuscated.cl"
    protection = {"embed_source": True, "obfuscate": True}
    clkiln.build(source.path, shipped, targets=targets, options=source.options, **protection)
    original = images(shipped)
    text.write_bytes(original.pop("source"))
    switches = [option for option in source.options if not option.startswith(("-D", "-I"))]
    rebuilt = images(
        clkiln.build(text, folder / "rebuilt.clbin", targets=targets, options=switches, strip=True)
    )
    different = [target for target, image in original.items() if rebuilt.get(target) != image]
    assert not different, f"other instructions for {', '.join(different)}"
    with Bundle.open(shipped) as bundle:
        report = audit(bundle, level="obfuscated", sources=[str(source.path)])
    assert report.passed, [f for part in report.parts for f in part.findings if f.leak]
    (program,) = json.loads(shipped.with_suffix(".map.json").read_text())["programs"].values()
    replaced = len(set(NEW_NAME.findall(text.read_text(errors="replace")))) - 1
    return Counter(program["kept"].values()) + Counter(replaced=replaced, images=len(original))


def main() -> None:
    suites = {"cases": cases, "darktable": corpus.darktable, "hashcat": corpus.hashcat}
    parser = ArgumentParser("python -m conformance.obfuscation", description=__doc__)
    parser.add_argument("suites", nargs="+", choices=suites)
    parser.add_argument("-t", "--targets", default="gfx1100,sm_90")
    parser.add_argument("-k", dest="only", default="", help="only names with this regex")
    arguments = parser.parse_args()
    totals: Counter[str] = Counter()
    for source in (source for name in arguments.suites for source in suites[name]()):
        if re.search(arguments.only, source.name):
            with tempfile.TemporaryDirectory() as folder:
                try:
                    totals += compare(source, arguments.targets, Path(folder)) + Counter(same=1)
                    print(f"{source.name}: same", flush=True)
                except (AssertionError, clkiln.Error) as error:
                    totals["failed"] += 1
                    print(f"{source.name}: FAILED: {error}", flush=True)
    print(json.dumps(totals, indent=2))
    sys.exit(1 if totals["failed"] or not totals["same"] else 0)


if __name__ == "__main__":
    main()
