# Time survML; benchmarks.survival runs this file. Prints the CPU seconds last.
# Usage: Rscript survml_time.R FOLDER c_index|vim, where the folder holds data.csv, S.csv and G.csv.
suppressMessages({library(survML); library(ranger); library(gam)})
arguments <- commandArgs(trailingOnly = TRUE)
read <- function(name) read.csv(file.path(arguments[1], paste0(name, ".csv")))
data <- read("data")
X <- data[grep("^x", names(data))]
options(ranger.num.threads = 1)
set.seed(0)

if (arguments[2] == "c_index") {
  S <- as.matrix(read("S"))
  G <- as.matrix(read("G"))
  grid <- read("grid")$time
  time <- system.time(
    fit <- survML:::estimate_cindex(data$time, data$event, grid, -X$x0, S, G, max(grid))
  )
  cat(fit$one_step, "")
} else {
  # The default library, less SL.earth if that package is absent, which only shortens the time.
  learners <- c("SL.mean", "SL.glm", "SL.gam", "SL.ranger")
  if (requireNamespace("earth", quietly = TRUE)) learners <- c(learners, "SL.earth")
  control <- list(SL.library = learners)
  time <- system.time(
    fit <- vim(
      "AUC", data$time, data$event, X, landmark_times = 0.9,
      large_feature_vector = seq_along(X), small_feature_vector = seq_along(X)[-1],
      conditional_surv_generator_control = control,
      large_oracle_generator_control = control, small_oracle_generator_control = control
    )
  )
  cat(fit$result$est, "")
}
cat(time[["user.self"]] + time[["sys.self"]], "\n")
