from .core.table import Table as Table

__version__: str
