# Time one of the CV.SuperLearner calls that vimp makes; benchmarks.vrc01 runs this file.
# Usage: Rscript cv_superlearner.R CSV, with a 0/1 column named target. Prints the CPU seconds.
packages <- c("SuperLearner", "glmnet", "ranger", "xgboost")
# Loaded first, as imports are not to be timed.
for (name in packages) suppressMessages(library(name, character.only = TRUE))
table <- read.csv(commandArgs(trailingOnly = TRUE)[1])

set.seed(0)
# The wrappers for ranger and xgboost use one thread by default.
time <- system.time(
  fit <- CV.SuperLearner(
    table$target, table[names(table) != "target"], family = binomial(),
    SL.library = c("SL.mean", "SL.glmnet", "SL.ranger", "SL.xgboost"),
    cvControl = list(V = 10, stratifyCV = TRUE), innerCvControl = rep(list(list(V = 5)), 10)
  )
)

# SuperLearner drops a failed learner and carries on, which would shorten the time.
failed <- vapply(fit$AllSL, function(one) any(one$errorsInCVLibrary | one$errorsInLibrary), NA)
if (any(failed)) stop("A learner failed, so the time is not that of the whole library.")
cat("\n", time[["user.self"]] + time[["sys.self"]], "\n")
