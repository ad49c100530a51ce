"""What all results of this package share."""

from abc import ABC, abstractmethod

from ..core.text import Summary


class Result(ABC):
    """Shows itself as its summary, in a terminal and in a notebook."""

    @abstractmethod
    def summary(self) -> Summary:
        """The findings in sentences, and their tables."""

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
