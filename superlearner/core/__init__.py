"""The machinery shared by ensembles and importance: data, folds, fits, weights, estimates."""
