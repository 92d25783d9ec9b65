# Writes validation.json: riskRegression's Score and plain recalibration, on simulated cohorts.
# Run it from this folder.
library(riskRegression)
library(survival)
set.seed(19)
n <- 600
x <- rnorm(n)
z <- rnorm(n)
rate <- exp(0.8 * x + 0.5 * z) / 6
event_time <- rexp(n, rate)
end <- runif(n, 0.5, 8)
d <- data.frame(
  time = round(pmin(event_time, end), 4),
  event = as.integer(event_time <= end),
  y = as.integer(event_time <= 3),
  good = round(1 - exp(-3 * rate), 3),
  poor = round(plogis(1.6 * x - 0.8), 2)
)
models <- list(good = d$good, poor = d$poor)

scored <- function(score) {
  part <- function(one, name) list(
    estimate = one$score[[name]], se = one$score$se,
    difference = -one$contrasts[[paste0("delta.", name)]], difference_se = one$contrasts$se
  )
  list(auc = part(score$AUC, "AUC"), brier = part(score$Brier, "Brier"))
}
recalibrated <- function(risk) list(
  observed_expected = mean(d$y) / mean(risk),
  intercept = unname(coef(glm(d$y ~ offset(qlogis(risk)), family = binomial))),
  slope = unname(coef(glm(d$y ~ qlogis(risk), family = binomial))[2])
)
d$good <- models$good <- pmin(pmax(d$good, 0.001), 0.999)
d$poor <- models$poor <- pmin(pmax(d$poor, 0.01), 0.99)
jsonlite::write_json(list(
  riskRegression = as.character(packageVersion("riskRegression")),
  data = as.list(d),
  binary = scored(Score(models, y ~ 1, d, null.model = FALSE)),
  censored = scored(Score(models, Surv(time, event) ~ 1, d, times = 3, null.model = FALSE)),
  censored_cox = scored(Score(
    models, Surv(time, event) ~ qlogis(good) + qlogis(poor), d, times = 3, null.model = FALSE
  )),
  recalibration = lapply(models, recalibrated)
), "validation.json", digits = 12, auto_unbox = TRUE)
