"""An analysis's options and data, validated once: sampling designs, times and folds."""
