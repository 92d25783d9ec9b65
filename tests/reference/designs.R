# Writes designs.json: survey's means and mice's pooling, on simulated data. Run it from this folder.
library(survey)
library(mice)
set.seed(21)
units <- c(2, 2, 3, 5, 2, 4, 1, 2, 3)
d <- data.frame(stratum = rep(seq_along(units), units * 12), psu = rep(sequence(units), each = 12))
n <- nrow(d)
d$weight <- round(runif(n, 1, 4) * d$stratum, 2)
d$prediction <- round(rnorm(n), 2)
shared <- rep(rnorm(n / 12), each = 12)
d$y <- round(d$prediction + rnorm(n) * d$stratum / 4 + shared / 2, 2)
d$domain <- as.integer(runif(n) < 0.5 & !(d$stratum == 4 & d$psu == 1))
d$loss <- (d$y - d$prediction)^2
d$gain <- d$y^2 - d$loss
options(survey.lonely.psu = "adjust")
mean_of <- function(formula, design) {
  found <- svymean(formula, design)
  list(estimate = unname(coef(found)), se = as.numeric(SE(found)), df = degf(design))
}
design <- svydesign(~psu, strata = ~stratum, weights = ~weight, data = d, nest = TRUE)

estimates <- c(0.112, 0.135, 0.098, 0.151, 0.127)
errors <- c(0.021, 0.024, 0.019, 0.026, 0.022)
pooled <- function(df) {
  found <- pool.scalar(estimates, errors^2, n = df + 1, k = 1)
  list(estimate = found$qbar, se = sqrt(found$t), df = found$df, fmi = found$fmi)
}
jsonlite::write_json(list(
  survey = as.character(packageVersion("survey")),
  mice = as.character(packageVersion("mice")),
  data = as.list(d[, 1:6]),
  clusters = mean_of(~loss, design),
  gain = mean_of(~gain, design),
  domain = mean_of(~loss, subset(design, domain == 1)),
  rows = mean_of(~loss, svydesign(~1, strata = ~stratum, weights = ~weight, data = d)),
  imputed = list(estimates = estimates, errors = errors, small = pooled(16), large = pooled(Inf))
), "designs.json", digits = 12, auto_unbox = TRUE)
