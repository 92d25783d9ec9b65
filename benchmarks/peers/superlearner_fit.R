# Fit R's SuperLearner with its defaults; benchmarks.ensembles runs this file.
# Usage: Rscript superlearner_fit.R FOLDER KIND
# Reads numeric train.csv and test.csv from the folder and writes result.json.
packages <- c("SuperLearner", "glmnet", "ranger", "xgboost")
# Loaded first, as imports are not to be timed.
for (name in packages) suppressMessages(library(name, character.only = TRUE))

arguments <- commandArgs(trailingOnly = TRUE)
folder <- arguments[1]
family <- if (arguments[2] == "binary") binomial() else gaussian()
train <- read.csv(file.path(folder, "train.csv"))
test <- read.csv(file.path(folder, "test.csv"))

set.seed(0)
# The wrappers for ranger and xgboost use one thread by default.
time <- system.time(
  fit <- SuperLearner(
    train$target, train[names(test)], newX = test, family = family,
    SL.library = c("SL.glmnet", "SL.ranger", "SL.xgboost")
  )
)

# SuperLearner drops a failed learner and carries on, so record which ones ran.
ran <- fit$libraryNames[!(fit$errorsInCVLibrary | fit$errorsInLibrary)]
versions <- vapply(packages, function(name) format(packageVersion(name)), "")
jsonlite::write_json(
  list(
    prediction = as.numeric(fit$SL.predict),
    seconds = time[["user.self"]] + time[["sys.self"]],
    models = paste(sub("_All$", "", ran), collapse = " "),
    versions = paste(packages, versions, collapse = ", ")
  ),
  file.path(folder, "result.json"), auto_unbox = TRUE, digits = NA
)
