import pytest

from clkiln.backends.registry import CATALOGUE
from clkiln.compiler.errors import UsageError
from clkiln.compiler.options import Options


def resolved(name):
    return [choice.target.name for choice in CATALOGUE.choose([name], Options())]


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("RTX 3060 Ti", "sm_86"),
        ("RTX 4080 Super", "sm_89"),
        ("NVIDIA GeForce RTX 4070 Ti SUPER", "sm_89"),
        ("RTX A4000", "sm_86"),
        ("Quadro RTX 4000", "sm_75"),
        ("NVIDIA RTX 4000 Ada Generation", "sm_89"),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "sm_120"),
        ("NVIDIA GeForce RTX 2070 with Max-Q Design", "sm_75"),
        ("NVIDIA GeForce RTX 3080 Ti Laptop GPU", "sm_86"),
        ("Tesla V100-SXM2-16GB", "sm_70"),
        ("NVIDIA A100-SXM4-80GB MIG 1g.10gb", "sm_80"),
        ("RX 7900 GRE", "gfx1100"),
        ("AMD Radeon RX 6800", "gfx1030"),
        ("AMD Radeon RX 6800M", "gfx1031"),
        ("Radeon 780M Graphics", "gfx1103"),
        ("Intel(R) Arc(TM) A770 Graphics", "intel-acm-g10"),
        ("Intel(R) Arc(TM) 140V GPU (16GB)", "intel-lnl-m"),
        ("Intel(R) Data Center GPU Max 1550", "intel-pvc"),
        ("b580", "intel-bmg-g21"),
    ],
)
def test_a_product_is_known_as_people_and_drivers_write_it(name, target):
    assert resolved(name) == [target]


def test_no_product_hides_another():
    pairs = [(name, target.name) for target in CATALOGUE.targets() for name in target.products]
    assert [(name, target) for name, target in pairs if resolved(name) != [target]] == []


@pytest.mark.parametrize(
    ("name", "nearest"),
    [("RX 7900", "RX 7900 XTX"), ("RTX 4000", "rtx4000ada"), ("RTX 3060 Super", "rtx2060super")],
)
def test_an_unknown_product_gets_the_nearest_names(name, nearest):
    with pytest.raises(UsageError, match=f"The nearest products are .*'{nearest}'"):
        resolved(name)


def test_the_default_has_exact_code_for_the_radeons_that_people_own():
    owned = "RX Vega 56,Radeon VII,RX 5500,RX 5700 XT,RX 6400,RX 6600,RX 6750 XT,RX 6950 XT,RX 7600"
    owned += ",RX 7800 XT,RX 7900 XT,RX 9060 XT,RX 9070,680M,780M,890M,MI100,MI250,MI300X,MI355X"
    assert set(resolved(owned)) <= set(resolved("amd"))
