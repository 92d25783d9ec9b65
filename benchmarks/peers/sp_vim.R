# Time vimp's Shapley importance; benchmarks.shapley runs this file.
# Usage: Rscript sp_vim.R CSV LEARNER..., with an outcome column named target.
# Prints the CPU seconds, the number of subsets, and each feature's estimate.
# Loaded first, as imports are not to be timed.
for (name in c("SuperLearner", "vimp", "gam")) suppressMessages(library(name, character.only = TRUE))
arguments <- commandArgs(trailingOnly = TRUE)
table <- read.csv(arguments[1])

set.seed(0)
# Its defaults, except that the estimate uses every row rather than one half, which favours it.
time <- system.time(suppressWarnings(
  fit <- sp_vim(
    table$target, table[names(table) != "target"], type = "r_squared",
    SL.library = arguments[-1], final_point_estimate = "full"
  )
))
cat("\n", time[["user.self"]] + time[["sys.self"]], length(fit$v), fit$est[-1], "\n")
