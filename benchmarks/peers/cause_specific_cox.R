# riskRegression's cause-specific Cox models on stored splits. benchmarks.competing runs it, as:
# Rscript cause_specific_cox.R FOLDER
suppressMessages({
  library(riskRegression)
  library(prodlim)
  library(survival)
})
setwd(commandArgs(TRUE)[1])
d <- read.csv("cohort.csv")
times <- read.csv("times.csv")$time
folds <- read.csv("folds.csv")
for (k in seq_along(folds)) {
  train <- d[folds[[k]] == 0, ]
  # Columns that are constant or collinear in these rows would have no coefficient.
  X <- as.matrix(train[, grep("^x", names(d))])
  independent <- qr(scale(X, scale = FALSE))
  used <- colnames(X)[independent$pivot[seq_len(independent$rank)]]
  model <- suppressWarnings(CSC(reformulate(used, "Hist(time, cause)"), train))
  for (cause in seq_len(max(d$cause))) {
    risks <- suppressWarnings(predictRisk(model, d[folds[[k]] == 1, ], times, cause = cause))
    write.csv(risks, sprintf("cox_%d_%d.csv", k - 1, cause), row.names = FALSE)
  }
}
