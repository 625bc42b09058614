"""Takes apart node ids (`test_cart.py::TestSum::test_it`) and targets (`cart.py::Cart.total`)."""

from typing import NamedTuple


class Address(NamedTuple):
    """An Address is a file and a name inside it. The name is empty for the whole file."""

    path: str
    name: str

    @classmethod
    def parse(cls, text: str) -> "Address":
        path, _, name = text.partition("::")
        return cls(path, name)

    def __str__(self) -> str:
        return f"{self.path}::{self.name}" if self.name else self.path

    @property
    def qualified_name(self) -> str:
        """Return the name as Python gives it, with dots and without a test's parameters."""
        return self.name.partition("[")[0].replace("::", ".")

    @property
    def short_name(self) -> str:
        """Return the name without the class or function that holds it."""
        return self.qualified_name.rpartition(".")[2]


def file_of(text: str) -> str:
    """Return the path in a node id or a target."""
    return text.partition("::")[0]


def is_whole_file(nodeid: str) -> bool:
    """Say whether a node id is that of a file or a folder, as a collection error's is."""
    return "::" not in nodeid
