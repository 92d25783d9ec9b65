# Prints the CPU seconds of Score on a CSV file, for the outcome y and for the censored one.
suppressMessages({library(riskRegression); library(survival)})
data.table::setDTthreads(1)
d <- read.csv(commandArgs(TRUE)[1])
models <- list(a = d$a, b = d$b)
seconds <- function(formula, rows, ...) {
  sum(system.time(Score(lapply(models, head, rows), formula, head(d, rows), null.model = FALSE,
                        plots = "calibration", ...))[1:2])
}
timed <- function(...) { seconds(..., rows = 500); seconds(..., rows = nrow(d)) }
cat(jsonlite::toJSON(list(
  binary = timed(y ~ 1),
  censored_marginal = timed(Surv(time, event) ~ 1, times = 1),
  censored = timed(Surv(time, event) ~ x0 + x1 + x2 + x3 + x4, times = 1)
), auto_unbox = TRUE))
