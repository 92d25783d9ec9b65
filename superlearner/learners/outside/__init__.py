"""Any scikit-learn estimator as a learner, behaving as it would alone."""
