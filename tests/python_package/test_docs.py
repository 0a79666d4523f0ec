"""Each block of Python in the README and on the package's page runs, and prints the text that follows it."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCKS = [
    block
    for page in ("README.md", "docs/python-package.md")
    for block in re.findall(r"```python\n(.*?)```\n```text\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
]


@pytest.mark.parametrize(("code", "printed"), BLOCKS, ids=range(len(BLOCKS)))
def test_a_block(code, printed, capsys):
    exec(code, {})
    assert capsys.readouterr().out == printed
