# Times msPCA with its defaults, for benchmarks/sparse_pca.py.
# Arguments: input.csv output.csv type(Sigma|X) r k constraint(0|1) seed. Prints the seconds.
library(msPCA)
given <- commandArgs(trailingOnly = TRUE)
input <- as.matrix(read.csv(given[1], header = FALSE))
r <- as.integer(given[4])

invisible(mspca(cor(mtcars), 2, c(4, 4), verbose = FALSE))
set.seed(as.integer(given[7]))
started <- Sys.time()
fit <- mspca(
  input, r, rep(as.integer(given[5]), r),
  type = given[3], feasibilityConstraintType = as.integer(given[6]), verbose = FALSE
)
cat(as.numeric(Sys.time() - started, units = "secs"))
write.table(t(fit$x_best), given[2], sep = ",", row.names = FALSE, col.names = FALSE)
