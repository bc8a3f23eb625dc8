"""One split of the rows, preprocessed for a model."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from distreg.arrays import Array
from distreg.models.base import FoldArrays, Model, PathResult, Setting
from distreg.preprocessing.layout import Layout
from distreg.preprocessing.preprocessor import Preprocessor
from distreg.search.fitted import target_units
from distreg.search.folds import Split


class Fold(NamedTuple):
    """Training and held-out rows as a model sees them."""

    preprocessor: Preprocessor
    arrays: FoldArrays
    baseline: Array

    @classmethod
    def learn(cls, inputs: Array, Y: Array, layout: Layout, new: Array) -> "Fold":
        """Learn the preprocessing from `inputs` and Y, and apply it to the `new` rows."""
        return next(cls.learn_each(inputs, [Y], layout, new))

    @classmethod
    def learn_each(
        cls, inputs: Array, target_sets: Iterable[Array], layout: Layout, new: Array
    ) -> Iterator["Fold"]:
        """Yield `learn` for each set of targets. The folds hold one copy of the features."""
        learn, rows = Preprocessor.learner(inputs, layout), None
        for Y in target_sets:
            preprocessor, X, targets = learn(Y)
            rows = rows or preprocessor.apply(new)
            units = target_units(preprocessor, Y)
            arrays = FoldArrays(X, targets, rows.features, memo={}, units=units)
            yield cls(preprocessor, arrays, preprocessor.baseline(rows))

    @classmethod
    def sharing_features(cls, X: Array, Y: Array, splits: list[Split]) -> Iterator["Fold"]:
        """Yield a fold for each split of X, which is standardised already, and of the raw Y."""
        memo: dict[Hashable, Any] = {}
        for train, held_out in splits:
            fold = cls.learn(X[train, :0], Y[train], Layout(features=0), X[held_out, :0])
            arrays = fold.arrays._replace(X=X, X_new=X[:0], memo=memo, split=(train, held_out))
            yield fold._replace(arrays=arrays)

    def restored(self, result: PathResult) -> PathResult:
        """Return `result` with its predictions in the targets' own units."""
        predictions = self.preprocessor.restore(result.predictions, self.baseline)
        return PathResult(predictions, result.converged)

    def predict_path(self, model: Model, path: Sequence[Setting]) -> PathResult:
        return self.restored(next(model.predict_folds([self.arrays], path)))
