"""What every analysis returns."""

from superlearner.engine import FilePath, deliver
from vim.results.methods_text import paragraph
from vim.results.report import page
from vim.results.storage import write_result
from vim.results.tables import Estimates


class Result(Estimates):
    """Estimates with their influence values, from which every table and plot is made.

    Attributes
    ----------
    description : str
        What was analysed and compared, in words.
    warnings : list of str
        Reasons to doubt the result, each with a remedy.
    notes : list of str
        Other things to know when reading it.
    predictions : DataFrame
        Each row's ``fold`` and ``half``, and each model's out-of-fold prediction, in the first
        draw of the folds.
    weights : DataFrame
        Each model's ensemble weights, averaged over folds.
    failures : dict
        The cause of each learner's failure.
    settings : dict
        The kind of analysis, folds, repeats, seed and learners that were used.
    versions : dict
        The software that fitted it.
    """

    _stored_as = "Result"

    def save(self, path: FilePath) -> None:
        """Write everything to one file, from which :func:`vim.load` remakes this result.

        Parameters
        ----------
        path : str or path
        """
        write_result(self, self._stored_as, path)

    def report(
        self,
        path: FilePath | None = None,
        level: float = 0.95,
        margin: float = 0.0,
        adjust: str | None = None,
    ) -> str | None:
        """Write one self-contained web page to ``path``; without a path, return its HTML.

        Parameters
        ----------
        path : str or path, optional
        level, margin, adjust
            As for :meth:`to_frame`.

        Returns
        -------
        str or None
        """
        return deliver(page(self, level, margin, adjust), path)

    def methods(self, level: float = 0.95, margin: float = 0.0, adjust: str | None = None) -> str:
        """A paragraph for a paper's methods section, describing what was run.

        Parameters
        ----------
        level, margin, adjust
            As for :meth:`to_frame`.

        Returns
        -------
        str
        """
        return paragraph(self, level, margin, adjust)
