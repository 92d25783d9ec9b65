# Writes competing.json: riskRegression's Score and survival's curves, on a simulated cohort.
# Run it from this folder.
library(riskRegression)
library(prodlim)
library(survival)
set.seed(20)
n <- 600
x <- round(rnorm(n), 3)
own <- exp(0.8 * x) / 5
other <- exp(0.5 * rnorm(n) - 0.3 * x) / 6
d <- data.frame(
  whole_time = round(rexp(n, own + other), 2) + 0.01,
  whole_cause = 1 + (runif(n) > own / (own + other)),
  end = round(runif(n, 0.5, 8), 2),
  risk = round(own / (own + other) * (1 - exp(-3 * (own + other))), 3)
)
d$time <- pmin(d$whole_time, d$end)
d$cause <- d$whole_cause * (d$whole_time <= d$end)
d$entry <- round(d$time * runif(n, -1, 0.9), 3) * (d$time > 0.05)
d$entry <- pmax(d$entry, 0)

scored <- function(formula) {
  score <- Score(list(d$risk), formula, d, times = 3.005, cause = 1, null.model = FALSE)
  list(
    auc = as.list(score$AUC$score[, c("AUC", "se")]),
    brier = as.list(score$Brier$score[, c("Brier", "se")])
  )
}
times <- c(0.2, 0.5, 1, 2, 3, 5, 7)
late <- survfit(Surv(entry, time, factor(cause)) ~ 1, d, id = seq_len(n))
jsonlite::write_json(list(
  riskRegression = as.character(packageVersion("riskRegression")),
  data = as.list(d),
  uncensored = scored(Hist(whole_time, whole_cause) ~ 1),
  censored = scored(Hist(time, cause) ~ 1),
  times = times,
  late_states = summary(late, times)$pstate
), "competing.json", digits = 12, auto_unbox = TRUE)
