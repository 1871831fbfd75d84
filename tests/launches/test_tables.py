"""Reading and writing `[[launches]]`, and which tables `tune` keeps."""

import math
from dataclasses import replace

import pytest

from clkiln.backends.registry import CATALOGUE
from clkiln.bundle.errors import Error
from clkiln.compiler.facts import MOST_SIZE, Facts
from clkiln.compiler.ir.versions.traits import Traits
from clkiln.compiler.request.project import read_project
from clkiln.compiler.run.versions import tables_for
from clkiln.interposer.specialising import launch_tables, shapes, winners
from clkiln.interposer.specialising.winners import Heat

EXACT = Facts("k", (("n", -8),), (("3", 4),), ("a",), ("a",), (8, 2, 1), True, recorded=True)
ALONE = Traits("", True, True, True, False, False, {}, (), (), (), {}, ())
BY_HAND = '[[program.k.launches]] # mine\nkernel = "k"\naligned = [\n  0,\n]\n'


@pytest.fixture
def project(tmp_path):
    (tmp_path / "k.cl").touch()

    def write(text):
        (tmp_path / "clkiln.toml").write_bytes(text.encode())
        return tmp_path / "clkiln.toml"

    return write


def launches(file):
    return read_project(file, CATALOGUE).programs[0].launches


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_tables_are_replaced_and_all_else_stays(project, ending):
    text = f'\ufeffsources = "k.cl"\n{BY_HAND}'.replace("\n", ending)
    file, other = project(text), replace(EXACT, values=())
    launch_tables.rewrite(file, lambda *_: False, {"k": [EXACT]})
    assert launches(file) == (Facts("k", aligned=("0",)), EXACT)
    project(f"{file.read_bytes().decode()}{ending}# a remark{ending}")
    launch_tables.rewrite(file, lambda _, facts: facts.recorded, {"k": [other]})
    assert launches(file)[1:] == (other,)
    assert file.read_bytes().decode().startswith(f"{text}{ending}# a remark{ending}")


@pytest.mark.parametrize(("old", "new"), [("n = -8", "n = 9"), ("zero-", "# why\nzero-")])
def test_an_edited_table_stays(project, old, new):
    file = project('sources = "k.cl"\n')
    launch_tables.rewrite(file, lambda *_: False, {"k": [EXACT]})
    project(edited := file.read_text().replace(old, new))
    launch_tables.rewrite(file, lambda *_: True, {})
    assert file.read_text() == edited


def test_a_form_that_cannot_be_added_to_loses_nothing(project):
    file = project(text := 'sources = "k.cl"\nprogram.k.launches = [{ kernel = "k" }]\n')
    with pytest.raises(Error, match=r"(?s)as it is edited.*n = -8"):
        launch_tables.rewrite(file, lambda *_: False, {"k": [EXACT]})
    assert file.read_text() == text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("values = { w = 1.5 }", "a known float could change"),
        ("values = { w = true }", "a table of integers"),
        ("multiples = { n = 12 }", "powers of two"),
        ("group = [0]", "one to three sizes"),
        ("group = 64", "one to three sizes"),
        ("group = [8]\nchoose-group = [8]", "left out"),
        ("items-per-thread = [4]", "choose-group. .* given where"),
        ("items-per-thread = [16, 8]\nchoose-group = [8]", "at most 64"),
        ("items-apart = true", "no 'items-per-thread'"),
        ("resident-groups = 2", "size of a group is not known"),
        ("group = [8]\nresident-groups = 0", "from 1 to 32"),
        ("least-size = 9\nmost-size = 8", "a number from 9"),
        ('distinct = "a"', "a list of arguments"),
        ('tuned-on = "sm_1"', "a target"),
        ("zero_offset = true", "zero-offset"),
    ],
)
def test_a_wrong_table_is_refused_by_its_key(project, line, message):
    with pytest.raises(Error, match=message):
        launches(project(f'sources = "k.cl"\n[[launches]]\nkernel = "k"\n{line}'))


def test_a_target_takes_its_own_tuned_tables_or_its_vendors():
    hopper, nothing = replace(EXACT, tuned_on="sm_90"), Facts("k", tuned_on="sm_75")
    taken = {
        name: tables_for([EXACT, hopper, nothing], CATALOGUE.target(name), CATALOGUE)
        for name in ("sm_90", "sm_80", "sm_75", "gfx1100")
    }
    assert taken == {"sm_90": (hopper,), "sm_80": (hopper,), "sm_75": (), "gfx1100": (EXACT,)}


def test_only_what_wins_and_adds_something_is_kept():
    exact = Facts("k", (("n", 8),), distinct=("a",))
    loose = Facts("k", multiples=(("n", 4),), distinct=("a",))
    shaped = replace(exact, choose_group=(64, 1, 1))
    assert winners.among({exact: 0.5, loose: 0.7, shaped: 0.3}) == [shaped, exact, loose]
    assert winners.among({exact: 0.5, loose: 0.505, shaped: 0.6}) == [loose]
    assert winners.among({exact: 0.98, loose: 1.4}) == []


def test_a_ratio_is_over_the_launches_that_the_version_took():
    heats = [Heat(9, 40, {EXACT: 20}), Heat(9, 7, {}), Heat(1, 10, {EXACT: 20})]
    assert winners.ratios_in(heats) == {EXACT: pytest.approx(0.8)}


def test_a_shape_is_kept_for_the_sizes_at_which_it_gains():
    wide = replace(EXACT, choose_group=(256, 1, 1), items=(4, 1, 1))
    narrow = replace(EXACT, choose_group=(32, 1, 1), items=(1, 1, 1))
    heats = [Heat(4000, 20, {wide: 30, narrow: 10}), Heat(8000, 80, {wide: 40, narrow: 60})]
    ratios = winners.ratios_in(heats)
    assert {one.sizes: round(ratio, 2) for one, ratio in ratios.items()} == {
        (4001, MOST_SIZE): 0.6,
        (1000, 32000): 0.7,
    }
    assert winners.among({**ratios, EXACT: 0.9}) == [replace(wide, least_size=4001), EXACT]


@pytest.mark.parametrize(
    ("group", "size", "changes", "expected"),
    [
        (None, (1920, 1080, 1), {}, [((64, 4, 1), (1, 4, 1))]),
        ((16, 16, 1), (1920, 1088, 1), {}, [((16, 16, 1), (1, 4, 1))]),
        ((1, 1, 1), (64, 512, 512), {}, [((64, 2, 1), (1, 1, 1))]),
        ((8, 4, 1), (1024, 1024, 1), {}, [((8, 16, 1), (1, 1, 1))]),
        ((1, 256, 1), (2048, 2048, 1), {}, []),
        (None, (1920, 1080, 1), {"written": (5,)}, []),
        (None, (1 << 22, 1, 1), {"has_loop": False}, [((256, 1, 1), (4, 1, 1))]),
        (None, (1 << 22, 1, 1), {}, []),
        (None, (1 << 18, 1, 1), {"has_loop": False}, []),
        ((256, 1, 1), (4096, 1, 1), {}, [((32, 1, 1), (1, 1, 1))]),
        ((256, 1, 1), (4096, 1, 1), {"keeps_to_itself": False}, [(None, None)]),
    ],
)
def test_few_shapes_are_taken_untimed(group, size, changes, expected):
    facts, traits = Facts("k", group=group, zero_offset=True), ALONE._replace(**changes)
    found = shapes.safe_for(facts, traits, size)
    assert [(one.choose_group, one.items) for one in found] == expected
    assert all(one.sizes[0] <= math.prod(size) <= one.sizes[1] for one in found)


@pytest.mark.parametrize("size", [(1, 1, 1), (1009, 1, 1), (1 << 22, 1, 1), (3, 999, 70)])
def test_the_shapes_to_try_fit_the_launch_and_can_be_written(project, size):
    first = shapes.first_to_try(Facts("k", zero_offset=True), ALONE, size)
    found = [*first, *(other for one in first for other in shapes.near(one, size))]
    for one in found:
        assert math.prod(one.choose_group) <= 1024
        assert all(a * b <= c for a, b, c in zip(one.choose_group, one.items, size, strict=True))
    launch_tables.rewrite(file := project('sources = "k.cl"'), lambda *_: False, {"k": found})
    assert first and launches(file) == tuple(found)


@pytest.mark.parametrize("sizes", [(4096, 1, 1), (1920, 1080, 1), (1000, 1, 1), (4, 4, 64)])
def test_the_groups_to_try_divide_the_global_size(sizes):
    groups = shapes.groups_for(sizes)
    assert 2 <= len(groups) <= 10 and shapes.groups_for((1009, 1, 1)) == []
    assert not any(size % part for group in groups for size, part in zip(sizes, group, strict=True))
