# Prints the median CPU seconds of Score on a CSV file, for the outcome y and the censored one.
suppressMessages({library(riskRegression); library(survival)})
data.table::setDTthreads(1)
d <- read.csv(commandArgs(TRUE)[1])
seconds <- function(formula, ...) {
  once <- function(run) system.time(Score(list(d$a, d$b), formula, d, null.model = FALSE, ...))
  median(sapply(1:3, function(run) sum(once(run)[1:2])))
}
cat(jsonlite::toJSON(list(
  binary = seconds(y ~ 1),
  marginal = seconds(Surv(time, event) ~ 1, times = 1),
  cox = seconds(Surv(time, event) ~ x0 + x1 + x2 + x3 + x4, times = 1, conservative = TRUE)
), auto_unbox = TRUE))
