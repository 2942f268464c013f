import html
import io
import json
import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import Error
from ._words import words_by_keyword

if TYPE_CHECKING:
    import pandas


class Record(dict[str, Any]):
    """An object of a report's JSON. Its keys can also be read as attributes."""

    __module__ = "rooftree"

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"there is no '{name}', only {', '.join(self)}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


class Report:
    """A command's result. The keys of its JSON are attributes, as in `report.total.floor_seconds`.

    It prints as the command's first screen, and a notebook shows it with its charts.
    """

    __module__ = "rooftree"

    exit_code: int
    """What the command would exit with: 0, or 1 for a failed check, or 3 for no verdict."""

    def __init__(self, job: _native.Job, exit_code: int, wide: bool, explain: bool) -> None:
        self._job, self._wide, self._explain = job, wide, explain
        self.exit_code = exit_code

    def _rendered(self, format: str) -> str:
        return self._job.render(format, self._wide, self._explain).decode(errors="replace")

    @cached_property
    def _record(self) -> Record:
        record: Record = json.loads(self._rendered("json"), object_hook=Record)
        return record

    @property
    def runs(self) -> list[Record]:
        """The result for each value of a sweep or each run of a log, even if there is only one."""
        runs: list[Record] = self._record.get("runs") or [self._record]
        return runs

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._record, name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._record]

    def __reduce__(self) -> str:
        raise TypeError("a Report cannot be pickled; use its to_dict() or save()")

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--format json`."""
        document: dict[str, Any] = json.loads(self._rendered("json"))
        return document

    def to_pandas(self) -> "pandas.DataFrame":
        """The table that the command prints with `--format csv`. This needs pandas."""
        import pandas

        table = io.StringIO(self._rendered("csv"))
        frame = pandas.read_csv(table, keep_default_na=False, na_values=[""])
        return frame.drop(columns="saved_step", errors="ignore")

    def save(
        self, path: str | os.PathLike[str], *, format: str | None = None, force: bool = False
    ) -> None:
        """Writes it in the format of the path's ending: .json, .html, .svg, .csv, .md or .txt.

        A file that exists is replaced only with `force`.
        """
        keywords = {"output": os.fspath(path), "format": format, "force": force}
        self._job.save(words_by_keyword(keywords | {"wide": self._wide, "explain": self._explain}))

    def __repr__(self) -> str:
        return self._rendered("text").rstrip("\n")

    def _repr_html_(self) -> str | None:
        try:
            page = self._rendered("html")
        except Error:
            return None
        if "<figure>" not in page:
            return None
        # The frame keeps the page's styles and script away from the notebook's.
        return (
            '<iframe title="Rooftree report" sandbox="allow-scripts" '
            'style="width:100%;height:52em;border:0;resize:vertical" '
            f'srcdoc="{html.escape(page)}"></iframe>'
        )
