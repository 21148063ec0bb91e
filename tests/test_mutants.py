import pytest
from mutants import MUTANTS, ROOT


@pytest.mark.parametrize("mutant", MUTANTS, ids=lambda mutant: mutant.name)
def test_each_mutant_still_changes_one_place_and_is_valid_python(mutant):
    """Running the mutants is slow, and is left to `python tests/mutants.py`. This keeps their list up to date."""
    source = (ROOT / "exactaudit" / mutant.file).read_text("utf-8")
    assert source.count(mutant.sound) == 1
    compile(source.replace(mutant.sound, mutant.unsound), mutant.file, "exec")
